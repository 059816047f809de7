package api

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

const (
	a2aPath         = "/a2a/v1"
	cardPath        = "/.well-known/agent-card.json"
	discoveryPath   = "/.well-known/agentpeer.json"
	jwksPath        = "/.well-known/jwks.json"
	webhookKeysPath = "/.well-known/webhook-keys.json"
	openAPIPath     = "/api/v1/openapi.json"
)

// Route is one row of the route table.
type Route struct {
	Method string
	// Path has {parameters}, and may end in a custom verb such as :cancel.
	Path string
	// Public routes need no credential. All others do.
	Public bool
	// OwnCredential routes take no principal's credential, but one that their handler checks.
	OwnCredential bool
	// Scope is needed beside the credential, and checked before the body is
	// read. On JSON-RPC routes it depends on the method, and the operation checks it.
	Scope string

	handle func(*Server, *exchange) error
	// refuse writes the route's errors. The default is refusePlainly.
	refuse func(*exchange, *wire.Error) error
}

// Routes lists every HTTP route with its authorization.
func Routes() []Route {
	const get, post = http.MethodGet, http.MethodPost
	return slices.Concat([]Route{
		{Method: get, Path: "/", Public: true, handle: (*Server).index},
		{Method: get, Path: "/healthz", Public: true, handle: (*Server).healthz},
		{Method: get, Path: "/ready", Public: true, handle: (*Server).ready},

		{Method: get, Path: cardPath, Public: true, handle: (*Server).publicCard},
		{Method: get, Path: "/.well-known/agent.json", Public: true, handle: (*Server).publicCard},
		{Method: get, Path: "/a2a/agent-card", Public: true, handle: (*Server).publicCard},
		{Method: get, Path: discoveryPath, Public: true, handle: (*Server).discovery},
		{Method: get, Path: jwksPath, Public: true, handle: (*Server).jwks},
		{Method: get, Path: webhookKeysPath, Public: true, handle: (*Server).webhookKeys},
		{Method: get, Path: openAPIPath, Public: true, handle: (*Server).openAPI},

		{Method: post, Path: a2aPath, handle: (*Server).jsonRPC, refuse: refuseRPC},
		{Method: post, Path: a2aPath + "/", handle: (*Server).jsonRPC, refuse: refuseRPC},
		{Method: post, Path: "/a2a", handle: (*Server).jsonRPC, refuse: refuseRPC},
		{Method: post, Path: "/aip/v1/a2a", handle: (*Server).jsonRPC, refuse: refuseRPC},

		{Method: post, Path: tasks.ReportPath, OwnCredential: true, handle: (*Server).report},
		{Method: get, Path: "/api/v1/approvals", Scope: identity.ScopeApprove, handle: (*Server).listApprovals},
		{Method: post, Path: "/api/v1/approvals/{id}/approve", Scope: identity.ScopeApprove, handle: (*Server).approve},
		{Method: post, Path: "/api/v1/approvals/{id}/deny", Scope: identity.ScopeApprove, handle: (*Server).deny},
	}, deliveryRoutes(), registrationRoutes(), roomRoutes(), restRoutes(a2aPath), restRoutes(a2aPath+"/{tenant}"))
}

var echoSyntax = strings.NewReplacer(":", `\:`, "{", ":", "}", "")

// mount registers routes. An echo parameter takes a whole segment, so routes
// that differ only in the verb after one share a handler that picks among them.
func (s *Server) mount(routes []Route) {
	type key struct{ method, path string }
	byVerb := map[key]map[string]*Route{}
	for _, route := range routes {
		path, verb, _ := strings.Cut(route.Path, "}:")
		at := key{route.Method, echoSyntax.Replace(path)}
		if byVerb[at] == nil {
			byVerb[at] = map[string]*Route{}
		}
		byVerb[at][verb] = &route
	}
	for at, verbs := range byVerb {
		handler := func(c echo.Context) error {
			route := pickByVerb(c, verbs)
			if route == nil {
				return echo.ErrNotFound
			}
			return s.serve(route, c)
		}
		s.router.Add(at.method, at.path, handler)
		if plain := verbs[""]; plain != nil && plain.Public && at.method == http.MethodGet {
			s.router.HEAD(at.path, handler)
		}
	}
	s.router.HTTPErrorHandler = refuseUnrouted
}

// pickByVerb also takes the verb off the last path parameter.
func pickByVerb(c echo.Context, verbs map[string]*Route) *Route {
	if values := c.ParamValues(); len(values) > 0 {
		last := &values[len(values)-1]
		if colon := strings.LastIndexByte(*last, ':'); colon >= 0 {
			if verb := (*last)[colon+1:]; verb != "" && verbs[verb] != nil {
				*last = (*last)[:colon]
				return verbs[verb]
			}
		}
	}
	return verbs[""]
}

// serve is all that stands between the router and a handler.
func (s *Server) serve(route *Route, c echo.Context) error {
	x := begin(c, &s.options.Limits)
	err := recovering(func() error {
		if !route.Public && !route.OwnCredential {
			var err error
			if x.caller, err = s.authorize(c.Request().Context(), c.Request().Header, route.Scope); err != nil {
				return err
			}
		}
		return route.handle(s, x)
	})
	if err == nil || c.Response().Committed {
		return nil
	}
	defer x.discardBody()
	if route.refuse == nil {
		return refusePlainly(x, x.refusal(err))
	}
	return route.refuse(x, x.refusal(err))
}

// refuseUnrouted answers a request that matches no route, in the error form of
// the routes around it.
func refuseUnrouted(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	x, refuse := begin(c, nil), refusePlainly
	refusal := wire.Errorf(wire.NotFound, "there is no such route; GET / lists where to start")
	if strings.HasPrefix(c.Request().URL.Path, a2aPath+"/") {
		refusal.Reason, refuse = wire.MethodNotFound, refuseREST
	}
	if errors.Is(err, echo.ErrMethodNotAllowed) {
		refusal = wire.Errorf(methodNotAllowed, "this route does not take that HTTP method; see the Allow header")
	}
	_ = refuse(x, refusal) // a failed write means that the client has gone
}
