package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/telemetry"
	"github.com/postrider/postrider/wire"
)

const (
	// readPatience is how long a client may take to send a body.
	readPatience = 2 * time.Minute
	// writePatience is how long a client may take to accept each writeChunk
	// bytes. One that has stopped reading is dropped after it.
	writePatience = 20 * time.Second
	writeChunk    = 64 << 10
	// discardPatience is how long a client may take to send a body that is not wanted.
	discardPatience = 5 * time.Second
	// trustedLength is the most memory that a Content-Length alone reserves.
	trustedLength = 1 << 20
)

// exchange is one HTTP request and its reply.
type exchange struct {
	echo.Context
	id     string
	limits *wire.Limits
	// caller is empty on a public route.
	caller identity.Caller
	// rpcID is the id of a JSON-RPC request, once that is known.
	rpcID jsontext.Value
	// rpc03 is set once a JSON-RPC request is known to be from a 0.3 client.
	rpc03 bool
}

// authorize finds the caller behind the Authorization header, who must hold
// scope unless that is empty.
func (s *Server) authorize(ctx context.Context, header http.Header, scope string) (identity.Caller, error) {
	caller, err := s.options.Auth.Authenticate(ctx, bearer(header))
	if err != nil || scope == "" {
		return caller, err
	}
	return caller, caller.Require(scope)
}

// bearer returns the token of the Authorization header, or "".
func bearer(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get(echo.HeaderAuthorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimLeft(token, " ")
}

// readBody refuses a body over the limit, unread if its length is declared.
func (x *exchange) readBody() ([]byte, error) {
	r, limit := x.Request(), int64(x.limits.RequestBytes)
	switch {
	case r.ContentLength == 0:
		return nil, nil
	case r.ContentLength > limit:
		return nil, tooLarge(limit)
	}
	setReadDeadline(x.Response().Writer, time.Now().Add(readPatience))
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, trustedLength)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(x.Response().Writer, r.Body, limit)); err != nil {
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return nil, tooLarge(limit)
		}
		return nil, wire.Errorf(wire.InvalidRequest, "the request's body did not arrive whole")
	}
	setReadDeadline(x.Response().Writer, time.Time{})
	if x.caller.Ended() { // while the body was on its way
		return nil, identity.ErrEnded
	}
	return body.Bytes(), nil
}

// discardBody follows a refusal. Closing on a client that is still sending a
// large body would give it a reset in place of the reason.
func (x *exchange) discardBody() {
	r, w := x.Request(), x.Response().Writer
	if r.ContentLength >= 0 && r.ContentLength < writeChunk || http.NewResponseController(w).Flush() != nil {
		return
	}
	setReadDeadline(w, time.Now().Add(discardPatience))
	_, _ = io.CopyN(io.Discard, r.Body, 4*int64(x.limits.RequestBytes)) // the answer is out, whatever comes of this
}

func setReadDeadline(w http.ResponseWriter, deadline time.Time) {
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // a dead connection fails the read
}

func tooLarge(limit int64) error {
	return wire.Errorf(wire.TooLarge, "the request is larger than %d bytes", limit)
}

// checkContentType accepts any JSON type, with any parameters, and no type at all.
func (x *exchange) checkContentType() error {
	mediaType, _, _ := strings.Cut(x.Request().Header.Get(echo.HeaderContentType), ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	if mediaType == "" || mediaType == echo.MIMEApplicationJSON || strings.HasSuffix(mediaType, "+json") {
		return nil
	}
	return wire.Errorf(wire.ContentTypeNotSupported, "content type not supported: send Content-Type: application/json")
}

// bind reads a JSON body into value. An empty body leaves value as it is.
func (x *exchange) bind(value any) error {
	body, err := x.readBody()
	if err != nil || len(body) == 0 {
		return err
	}
	if err := x.checkContentType(); err != nil {
		return err
	}
	if err := x.limits.CheckDepth(body); err != nil {
		return err
	}
	return wire.Decode(body, value)
}

// param returns a path parameter, unescaped.
func (x *exchange) param(name string) string {
	value, _ := url.PathUnescape(x.Param(name)) // net/http has refused a path with a bad escape
	return value
}

// reply answers with value as JSON.
func (x *exchange) reply(status int, value any) error {
	return x.replyAs(status, echo.MIMEApplicationJSON, value)
}

func (x *exchange) replyAs(status int, contentType string, value any) error {
	body, err := encode(value)
	if err != nil {
		return err
	}
	return x.send(status, contentType, body)
}

// encode passes JSON that is already encoded through untouched.
func encode(value any) ([]byte, error) {
	if raw, ok := value.(jsontext.Value); ok {
		return raw, nil
	}
	return wire.Encode(value)
}

// send answers with a body that is given in pieces, which saves joining them.
func (x *exchange) send(status int, contentType string, pieces ...[]byte) error {
	length := 0
	for _, piece := range pieces {
		length += len(piece)
	}
	header := x.Response().Header()
	header.Set(echo.HeaderContentType, contentType)
	header.Set(echo.HeaderContentLength, strconv.Itoa(length))
	x.Response().WriteHeader(status)
	return x.write(pieces...)
}

// write renews the deadline for each writeChunk bytes, so that a slow reader
// is served and a stalled one is dropped.
func (x *exchange) write(pieces ...[]byte) error {
	sinceRenewal := math.MaxInt
	for _, piece := range pieces {
		for chunk := range slices.Chunk(piece, writeChunk) {
			if sinceRenewal >= writeChunk {
				sinceRenewal = 0
				x.setWriteDeadline(time.Now().Add(writePatience))
			}
			sinceRenewal += len(chunk)
			if _, err := x.Response().Write(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *exchange) setWriteDeadline(deadline time.Time) {
	_ = http.NewResponseController(x.Response().Writer).SetWriteDeadline(deadline) // a dead connection fails the write
}

// begin returns the exchange of a request, named by an id in its reply and in the log.
func begin(c echo.Context, limits *wire.Limits) *exchange {
	x := &exchange{Context: c, limits: limits, id: wire.NewID()}
	c.Response().Header().Set(echo.HeaderXRequestID, x.id)
	c.SetRequest(c.Request().WithContext(telemetry.WithRequestID(c.Request().Context(), x.id)))
	return x
}

// refusal returns what this request's caller may be told of err.
func (x *exchange) refusal(err error) *wire.Error {
	return publicError(x.Request().Context(), err, x.Request().Method+" "+x.Path())
}

// refuseWith answers with body, and the headers that go with the refusal.
func (x *exchange) refuseWith(refusal *wire.Error, status int, body any) error {
	header := x.Response().Header()
	if refusal.Reason == wire.Unauthenticated {
		header.Set(echo.HeaderWWWAuthenticate, "Bearer")
	}
	if wait := retryAfter(refusal); wait > 0 {
		header.Set(echo.HeaderRetryAfter, strconv.Itoa(int(wait/time.Second)))
	}
	return x.reply(status, body)
}

// plainFields are the names that A2A's paging fields have on the other routes.
var plainFields = map[string]string{"pageSize": "page_size", "pageToken": "page_token"}

// refusePlainly writes the error form of every route outside A2A.
func refusePlainly(x *exchange, refusal *wire.Error) error {
	if field := plainFields[refusal.Field]; field != "" {
		refusal = wire.Invalid(field, "%s", strings.TrimPrefix(refusal.Message, refusal.Field+" "))
	}
	return x.refuseWith(refusal, codesOf(refusal).http, map[string]string{
		"error": strings.ToLower(string(refusal.Reason)), "detail": refusal.Message, "request_id": x.id,
	})
}
