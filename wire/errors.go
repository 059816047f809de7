package wire

import (
	"fmt"
	"time"
)

// ErrorDomain is the domain of the ErrorInfo that carries a Reason.
const ErrorDomain = "a2a-protocol.org"

// Reason is a kind of refusal. Each binding maps it to its own codes.
type Reason string

// The specification's reasons, and ours for what it leaves to the transport.
const (
	ParseError              Reason = "PARSE_ERROR"
	InvalidRequest          Reason = "INVALID_REQUEST"
	MethodNotFound          Reason = "METHOD_NOT_FOUND"
	InvalidParams           Reason = "INVALID_PARAMS"
	Internal                Reason = "INTERNAL_ERROR"
	TaskNotFound            Reason = "TASK_NOT_FOUND"
	TaskNotCancelable       Reason = "TASK_NOT_CANCELABLE"
	PushNotSupported        Reason = "PUSH_NOTIFICATION_NOT_SUPPORTED"
	UnsupportedOperation    Reason = "UNSUPPORTED_OPERATION"
	ContentTypeNotSupported Reason = "CONTENT_TYPE_NOT_SUPPORTED"
	VersionNotSupported     Reason = "VERSION_NOT_SUPPORTED"
	Unauthenticated         Reason = "UNAUTHENTICATED"
	Forbidden               Reason = "UNAUTHORIZED"
	NotFound                Reason = "NOT_FOUND"
	Conflict                Reason = "CONFLICT"
	TooLarge                Reason = "TOO_LARGE"
	RateLimited             Reason = "RATE_LIMITED"
	Unavailable             Reason = "UNAVAILABLE"
)

// Error is a refusal whose text is meant for the caller. Any other error is
// internal, and its text must not leave the process.
type Error struct {
	Reason  Reason
	Message string
	// Field is the path of the field at fault, if one is.
	Field string
	// RetryAfter is when to try again, if that may help.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// Errorf returns a refusal.
func Errorf(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses the value of a field. The text continues a sentence that
// starts with the field's path.
func Invalid(field, format string, args ...any) *Error {
	return &Error{Reason: InvalidParams, Field: field, Message: field + " " + fmt.Sprintf(format, args...)}
}
