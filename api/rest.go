package api

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

const a2aJSON = "application/a2a+json"

// restRoutes returns the HTTP+JSON route of every operation, under prefix.
// A tenant in the prefix is accepted and means nothing: it never picks the caller.
func restRoutes(prefix string) (routes []Route) {
	for _, op := range operations {
		for method := range strings.FieldsSeq(op.methods) {
			routes = append(routes, Route{Method: method, Path: prefix + op.path, Scope: op.scope, handle: op.serveREST, refuse: refuseREST})
		}
	}
	return routes
}

func (op *operation) serveREST(s *Server, x *exchange) error {
	if err := require10(x.version()); err != nil {
		return err
	}
	output, err := op.run(x.Request().Context(), s, call{caller: x.caller, header: x.Request().Header, decode: x.bindREST})
	if err != nil {
		return err
	}
	if stream, ok := output.(*tasks.Stream); ok {
		return x.stream(stream, framing{failure: restFailure})
	}
	return x.replyAs(http.StatusOK, a2aJSON, output)
}

// bindREST fills request from the body or the query, and then from the path, which wins.
func (x *exchange) bindREST(request any) error {
	bind := x.bindQuery
	if x.Request().Method == http.MethodPost {
		bind = x.bind
	}
	if err := bind(request); err != nil {
		return err
	}
	switch request := request.(type) {
	case *wire.TaskRequest:
		request.ID = x.param("id")
	case *wire.PushConfig:
		request.TaskID = x.param("taskId")
	case *wire.PushConfigRequest:
		request.TaskID, request.ID = x.param("taskId"), x.param("id")
	case *wire.ListPushConfigsRequest:
		request.TaskID = x.param("taskId")
	}
	return nil
}

// bindQuery reads the query as a JSON object of strings, so that it gets the
// same names, values and errors as a body. An empty parameter is one not given.
func (x *exchange) bindQuery(request any) error {
	if x.Request().URL.RawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(x.Request().URL.RawQuery)
	if err != nil {
		return wire.Invalid("the query", "is not properly URL-encoded")
	}
	fields := map[string]any{}
	for name, values := range query {
		switch value := values[0]; {
		case !utf8.ValidString(name) || !utf8.ValidString(value):
			return wire.Invalid("the query", "must be UTF-8")
		case value == "":
		case name == "includeArtifacts" || name == "include_artifacts":
			if fields[name], err = strconv.ParseBool(value); err != nil {
				return wire.Invalid(name, "must be true or false")
			}
		default:
			fields[name] = value
		}
	}
	encoded, err := wire.Encode(fields)
	if err != nil {
		return err
	}
	return wire.Decode(encoded, request)
}

func restFailure(_ *exchange, refusal *wire.Error) any {
	status := statusOf(refusal)
	return map[string]any{"error": map[string]any{
		"code": codesOf(refusal).http, "status": code.Code(status.Proto().GetCode()).String(),
		"message": status.Message(), "details": detailsJSON(status),
	}}
}

func refuseREST(x *exchange, refusal *wire.Error) error {
	return x.refuseWith(refusal, codesOf(refusal).http, restFailure(x, refusal))
}
