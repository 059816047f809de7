package dev

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/postrider/postrider/internal/localtls"
	"github.com/postrider/postrider/receiver"
	"github.com/postrider/postrider/wire"
)

const (
	receiverHost = "127.0.0.1"
	// portFile keeps the receiver's port, so that push configs from an earlier run still reach it.
	portFile      = "receiver-port"
	headerTimeout = 10 * time.Second
	// envelopeBytes is room for the ids that are added to the largest event.
	envelopeBytes = 1 << 20
)

// webhook is dev's own receiver. It checks callbacks as a user's would.
type webhook struct {
	origin string
	caPEM  []byte
	// demoPath is where the demo's callbacks go. demoOutcome gets nil when its task has completed.
	demoPath    string
	demoOutcome chan error

	listener net.Listener
	server   http.Server
	screen   *screen
}

// listen takes the receiver's port. Callbacks wait there until serve is called.
func listen(dir string, screen *screen) (*webhook, error) {
	authority, err := localtls.New()
	if err != nil {
		return nil, err
	}
	listener, err := listenOnSavedPort(filepath.Join(dir, portFile))
	if err != nil {
		return nil, err
	}
	return &webhook{
		origin:      "https://" + listener.Addr().String(),
		caPEM:       authority.CAPEM,
		demoPath:    "/demo/" + rand.Text(),
		demoOutcome: make(chan error, 1),
		listener:    tls.NewListener(listener, authority.ServerConfig()),
		server:      http.Server{ReadHeaderTimeout: headerTimeout},
		screen:      screen,
	}, nil
}

func listenOnSavedPort(path string) (net.Listener, error) {
	saved, err := os.ReadFile(path)
	if err == nil {
		if listener, err := net.Listen("tcp", net.JoinHostPort(receiverHost, strings.TrimSpace(string(saved)))); err == nil {
			return listener, nil
		}
		// The port is busy for now. It stays saved: a run that is still going may be what holds it.
		return net.Listen("tcp", receiverHost+":0")
	}
	listener, err := net.Listen("tcp", receiverHost+":0")
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(path, fmt.Appendln(nil, listener.Addr().(*net.TCPAddr).Port), 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// serve starts to accept the principal's callbacks that one of publicKeys has signed.
func (r *webhook) serve(principal string, publicKeys []string, limits wire.Limits) error {
	options := receiver.Options{
		Keys: publicKeys, Principal: principal, URL: r.origin, MaxBodyBytes: int64(limits.RequestBytes) + envelopeBytes,
		OnError: func(request *http.Request, err error) {
			r.screen.refused(err)
			if request.URL.Path == r.demoPath {
				r.noteOutcome(wire.Event{}, err)
			}
		},
	}
	others, err := receiver.New(options, func(_ context.Context, event receiver.Event) error { return r.screen.verified(event) })
	if err != nil {
		return err
	}
	demo, err := receiver.New(options, func(_ context.Context, event receiver.Event) error {
		defer r.noteOutcome(event.Event, nil)
		return r.screen.verified(event)
	})
	if err != nil {
		return err
	}
	r.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == r.demoPath {
			demo.ServeHTTP(w, request)
		} else {
			others.ServeHTTP(w, request)
		}
	})
	go func() { _ = r.server.Serve(r.listener) }() // It ends with close.
	return nil
}

func (r *webhook) noteOutcome(event wire.Event, err error) {
	switch status := event.Status(); {
	case err != nil:
		err = fmt.Errorf("a callback did not verify: %w", err)
	case status == nil || !status.State.Settled():
		return
	case status.State != wire.Completed:
		err = fmt.Errorf("its task is %s", stateName(status.State))
	}
	select {
	case r.demoOutcome <- err:
	default: // A repeat; the first outcome stands.
	}
}

func (r *webhook) close() {
	_ = r.server.Close()
	_ = r.listener.Close() // The server knows it only if serve was reached.
}
