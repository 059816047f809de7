package api

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
	"github.com/postrider/postrider/wire/v03"
)

// rpcRequest keeps its id raw, so that it is echoed exactly. A request without
// one is answered like any other, with the id null: A2A has no notifications.
type rpcRequest struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  jsontext.Value `json:"params"`
}

func (s *Server) jsonRPC(x *exchange) error {
	request, err := readRPC(x)
	if err != nil {
		return err
	}
	op, old, err := findMethod(request.Method, x.version())
	if err != nil {
		return err
	}
	decodeParams, encodeResult := wire.Decode, encode
	if old {
		decodeParams, encodeResult = v03.DecodeParams, v03.EncodeResult
	}
	output, err := op.run(x.Request().Context(), s, call{
		caller: x.caller, header: x.Request().Header, v03: old,
		decode: func(input any) error { return decodeParams(request.Params, input) },
	})
	if err != nil {
		return err
	}
	prefix, suffix := slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), x.rpcID, []byte(`,"result":`)), []byte("}")
	if stream, ok := output.(*tasks.Stream); ok {
		return x.stream(stream, framing{prefix: prefix, suffix: suffix, v03: old, failure: rpcFailure})
	}
	result, err := encodeResult(output)
	if err != nil {
		return err
	}
	return x.send(http.StatusOK, echo.MIMEApplicationJSON, prefix, result, suffix)
}

// readRPC notes the request's id before it refuses anything, so that a client
// can match the error to its call.
func readRPC(x *exchange) (*rpcRequest, error) {
	body, err := x.readBody()
	if err != nil {
		return nil, err
	}
	request := new(rpcRequest)
	malformed, _ := wire.Decode(body, request).(*wire.Error) //nolint:errorlint // Decode wraps nothing
	validID := slices.Contains([]jsontext.Kind{0, 'n', '"', '0'}, request.ID.Kind())
	x.rpcID = jsontext.Value("null")
	if validID && request.ID != nil && (malformed == nil || malformed.Reason != wire.ParseError) {
		x.rpcID = request.ID
	}
	// Only the names of 0.3 hold a slash.
	x.rpc03 = x.version() == version03 || x.version() == "" && strings.Contains(request.Method, "/")
	if err := x.checkContentType(); err != nil {
		return nil, err
	}
	if err := x.limits.CheckDepth(body); err != nil {
		return nil, err
	}
	switch {
	case malformed != nil:
		return nil, envelopeError(malformed)
	case request.JSONRPC != "2.0":
		return nil, wire.Errorf(wire.InvalidRequest, `jsonrpc must be "2.0"`)
	case !validID:
		return nil, wire.Errorf(wire.InvalidRequest, "id must be a string or a number")
	case request.Method == "":
		return nil, wire.Errorf(wire.InvalidRequest, "method is required")
	}
	switch request.Params.Kind() {
	case 0, 'n':
		request.Params = jsontext.Value("{}")
	case '{':
	default:
		return nil, wire.Invalid("params", "must be an object")
	}
	return request, nil
}

// envelopeError makes a fault outside params an invalid request.
func envelopeError(fault *wire.Error) error {
	if fault.Reason == wire.InvalidParams && !strings.HasPrefix(fault.Field, "params.") {
		fault.Reason = wire.InvalidRequest
	}
	return fault
}

// findMethod also says whether the call is in 0.3 shapes. Without a version the
// name decides. Under 1.0, the names of 0.3 are only aliases.
func findMethod(name, version string) (op *operation, old bool, err error) {
	at := slices.IndexFunc(operations, func(op *operation) bool { return name == op.name || name == op.name03 })
	if at >= 0 && name == operations[at].name03 && (version == "" || version == version03) {
		return operations[at], true, nil
	}
	if err := require10(version); err != nil && (at >= 0 || version != version03) {
		return nil, false, err
	}
	if at < 0 {
		return nil, false, wire.Errorf(wire.MethodNotFound, "there is no method %.64q", name)
	}
	return operations[at], false, nil
}

func rpcFailure(x *exchange, refusal *wire.Error) any {
	status := statusOf(refusal)
	failure := map[string]any{"code": codesOf(refusal).rpc, "message": status.Message(), "data": detailsJSON(status)}
	if x.rpc03 {
		// The Go SDK's 0.3 client cannot decode an error whose data is a list.
		failure["data"] = map[string]any{"details": failure["data"]}
	}
	return map[string]any{"jsonrpc": "2.0", "id": x.rpcID, "error": failure}
}

func refuseRPC(x *exchange, refusal *wire.Error) error {
	status := http.StatusOK
	if codes := codesOf(refusal); codes.transport {
		status = codes.http
	}
	return x.refuseWith(refusal, status, rpcFailure(x, refusal))
}
