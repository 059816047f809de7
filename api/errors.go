package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/telemetry"
	"github.com/postrider/postrider/wire"
)

const methodNotAllowed wire.Reason = "METHOD_NOT_ALLOWED"

// errorCodes is how each binding says one reason.
type errorCodes struct {
	rpc  int
	http int
	grpc codes.Code
	// transport refusals keep their HTTP status on JSON-RPC, where all others come with 200.
	transport bool
}

var codesByReason = map[wire.Reason]errorCodes{
	wire.ParseError:              {-32700, http.StatusBadRequest, codes.InvalidArgument, false},
	wire.InvalidRequest:          {-32600, http.StatusBadRequest, codes.InvalidArgument, false},
	wire.MethodNotFound:          {-32601, http.StatusNotFound, codes.Unimplemented, false},
	wire.InvalidParams:           {-32602, http.StatusBadRequest, codes.InvalidArgument, false},
	wire.Internal:                {-32603, http.StatusInternalServerError, codes.Internal, false},
	wire.TaskNotFound:            {-32001, http.StatusNotFound, codes.NotFound, false},
	wire.TaskNotCancelable:       {-32002, http.StatusBadRequest, codes.FailedPrecondition, false},
	wire.PushNotSupported:        {-32003, http.StatusBadRequest, codes.FailedPrecondition, false},
	wire.UnsupportedOperation:    {-32004, http.StatusBadRequest, codes.FailedPrecondition, false},
	wire.ContentTypeNotSupported: {-32005, http.StatusBadRequest, codes.InvalidArgument, false},
	wire.VersionNotSupported:     {-32009, http.StatusBadRequest, codes.FailedPrecondition, false},
	wire.NotFound:                {-32602, http.StatusNotFound, codes.NotFound, false},
	wire.Conflict:                {-32602, http.StatusConflict, codes.AlreadyExists, false},
	wire.Unauthenticated:         {-31401, http.StatusUnauthorized, codes.Unauthenticated, true},
	wire.Forbidden:               {-31403, http.StatusForbidden, codes.PermissionDenied, true},
	wire.TooLarge:                {-32600, http.StatusRequestEntityTooLarge, codes.ResourceExhausted, true},
	wire.RateLimited:             {-32000, http.StatusTooManyRequests, codes.ResourceExhausted, true},
	wire.Unavailable:             {-32603, http.StatusServiceUnavailable, codes.Unavailable, true},
	methodNotAllowed:             {-32600, http.StatusMethodNotAllowed, codes.Unimplemented, true},
}

func codesOf(refusal *wire.Error) errorCodes {
	if found, ok := codesByReason[refusal.Reason]; ok {
		return found
	}
	return codesByReason[wire.Internal]
}

// publicError returns what a caller may be told of err, and logs what it holds back.
func publicError(ctx context.Context, err error, route string) (refusal *wire.Error) {
	defer func() { telemetry.Refused.WithLabelValues(strings.ToLower(string(refusal.Reason))).Inc() }()
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return refusal
	}
	switch {
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return wire.Errorf(wire.Unavailable, "the request was interrupted; try again")
	case postgres.Unavailable(err):
		slog.WarnContext(ctx, "the database is unavailable", "route", route, "error", err)
		return wire.Errorf(wire.Unavailable, "the database is unavailable; try again")
	default:
		slog.ErrorContext(ctx, "request failed", "route", route, "error", err)
		return wire.Errorf(wire.Internal, "internal error")
	}
}

// recovering turns a panic into an internal error.
func recovering(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return run()
}

// retryAfter is in whole seconds, rounded up, and 0 if waiting does not help.
func retryAfter(refusal *wire.Error) time.Duration {
	wait := refusal.RetryAfter
	if refusal.Reason == wire.RateLimited || refusal.Reason == wire.Unavailable {
		wait = max(wait, time.Second)
	}
	return (wait + time.Second - 1).Truncate(time.Second)
}

// statusOf returns the google.rpc.Status from which every binding takes its details.
func statusOf(refusal *wire.Error) *status.Status {
	message := strings.ToValidUTF8(refusal.Message, "\ufffd")
	details := []protoadapt.MessageV1{&errdetails.ErrorInfo{Reason: string(refusal.Reason), Domain: wire.ErrorDomain}}
	if refusal.Field != "" {
		details = append(details, &errdetails.BadRequest{FieldViolations: []*errdetails.BadRequest_FieldViolation{
			{Field: strings.ToValidUTF8(refusal.Field, "\ufffd"), Description: message},
		}})
	}
	if wait := retryAfter(refusal); wait > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
	}
	detailed, _ := status.New(codesOf(refusal).grpc, message).WithDetails(details...) // fails only for code OK or bad UTF-8
	return detailed
}

// detailsJSON returns a status's details in their ProtoJSON form.
func detailsJSON(s *status.Status) (details []jsontext.Value) {
	for _, detail := range s.Proto().GetDetails() {
		encoded, _ := protojson.Marshal(detail) // statusOf has encoded the same values
		details = append(details, encoded)
	}
	return details
}
