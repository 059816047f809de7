// Package api is Postrider's edge: routes, authentication, the agent card, and
// the JSON-RPC, HTTP+JSON and gRPC bindings over one table of operations.
package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/rooms"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

// safeTokenLength is 80 bits in random hex digits. Nothing limits guesses.
const safeTokenLength = 20

// Options are what a Server serves.
type Options struct {
	Tasks  *tasks.Service
	Skills *actions.Catalog
	Auth   *identity.Authenticator
	// Registration is nil unless callers may register.
	Registration *Registration
	// Rooms is nil unless they are turned on.
	Rooms *rooms.Rooms
	// Signer may be nil. Then the card is unsigned and no key is published.
	Signer *crypto.Signer
	// BaseURL starts every URL that is handed out. A request's Host never does.
	BaseURL                  string
	Name, ServiceID, Version string
	// Push says whether the card offers push notifications.
	Push   bool
	Limits wire.Limits
	// Ready answers /ready. The text of its error is public.
	Ready func(context.Context) error
	// GRPCAddress is the host and port that the card gives for gRPC, if any.
	// A wildcard host stands for the host of BaseURL.
	GRPCAddress string
}

// Server is the http.Handler of the api role. It sets read and write deadlines
// itself: a WriteTimeout on its http.Server would cut streams and blocking sends.
type Server struct {
	options   Options
	router    *echo.Echo
	documents documents
}

// New returns a server, with its card and other public documents built and signed.
func New(o Options) (*Server, error) {
	o.BaseURL = strings.TrimSuffix(o.BaseURL, "/")
	s := &Server{options: o, router: echo.New()}
	if err := s.publish(context.Background()); err != nil {
		return nil, fmt.Errorf("build the agent card: %w", err)
	}
	s.mount(Routes())
	// Only a server on loopback may have a plain HTTP base URL.
	if length := len(o.Auth.StaticToken); length > 0 && length < safeTokenLength && strings.HasPrefix(o.BaseURL, "https:") {
		slog.Warn("--native-bearer-token-file: the token is so short that it can be guessed; make one with `postrider keys generate`")
	}
	return s, nil
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Echo routes on RawPath only if it is set. With it always set, every path
	// parameter arrives escaped, and is unescaped exactly once.
	if r.URL.RawPath == "" {
		r.URL.RawPath = r.URL.EscapedPath()
	}
	// Before it answers, net/http waits for a body that the handler left unread,
	// with no deadline of its own. readBody allows longer for one that is wanted.
	if r.ContentLength != 0 {
		setReadDeadline(w, time.Now().Add(discardPatience))
	}
	s.router.ServeHTTP(w, r)
}

func (s *Server) healthz(x *exchange) error {
	return x.reply(http.StatusOK, map[string]string{"status": "ok"})
}

func (s *Server) ready(x *exchange) error {
	x.Response().Header().Set(echo.HeaderCacheControl, "no-store")
	if err := s.options.Ready(x.Request().Context()); err != nil {
		return x.reply(http.StatusServiceUnavailable, map[string]string{"status": "unavailable", "cause": err.Error()})
	}
	return x.reply(http.StatusOK, map[string]string{"status": "ready"})
}
