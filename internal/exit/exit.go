// Package exit turns a command's error into a status that a script can act on.
package exit

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

// Status is a process's exit status.
type Status int

// The statuses. docs/cli.md says what each means.
const (
	OK          Status = 0
	Failed      Status = 1
	Usage       Status = 2
	NotFound    Status = 3
	Refused     Status = 4
	Unreachable Status = 5
	TaskFailed  Status = 6
	TaskWaits   Status = 7
	Interrupted Status = 130
)

const sqlStateBadLogin = "28"

var byReason = map[wire.Reason]Status{
	wire.ParseError: Usage, wire.InvalidRequest: Usage, wire.InvalidParams: Usage, wire.TooLarge: Usage, wire.ContentTypeNotSupported: Usage,
	wire.NotFound: NotFound, wire.TaskNotFound: NotFound,
	wire.Unauthenticated: Refused, wire.Forbidden: Refused, wire.Conflict: Refused, wire.TaskNotCancelable: Refused,
	wire.PushNotSupported: Refused, wire.UnsupportedOperation: Refused,
	wire.Unavailable: Unreachable, wire.RateLimited: Unreachable,
}

type marked struct {
	error
	status Status
}

func (m marked) Unwrap() error { return m.error }

// Wrap gives err the status. Nil stays nil.
func (s Status) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return marked{err, s}
}

// Errorf returns an error with the status.
func (s Status) Errorf(format string, args ...any) error { return s.Wrap(fmt.Errorf(format, args...)) }

// Of returns the status that err stands for.
func Of(err error) Status {
	if m, ok := errors.AsType[marked](err); ok {
		return m.status
	}
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return max(byReason[refusal.Reason], Failed)
	}
	_, unconnected := errors.AsType[*pgconn.ConnectError](err)
	answer, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return OK
	case errors.Is(err, context.Canceled):
		return Interrupted
	case answered && strings.HasPrefix(answer.Code, sqlStateBadLogin):
		return Refused
	case unconnected, answered && postgres.Unavailable(err):
		return Unreachable
	}
	return Failed
}

// ForTask is nil unless a task has ended badly, or waits for someone.
func ForTask(id string, state wire.State) error {
	switch {
	case state.Interrupted():
		return TaskWaits.Errorf("task %s waits: %s", id, state.Short())
	case state.Terminal() && state != wire.Completed:
		return TaskFailed.Errorf("task %s ended as %s", id, state.Short())
	}
	return nil
}
