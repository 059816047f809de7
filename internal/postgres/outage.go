package postgres

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Unavailable reports whether err came from the state of the database rather
// than from the statement, so that the same call may succeed later.
func Unavailable(err error) bool { return disconnected(err) || Contended(err) }

// Contended reports whether a statement lost a fight for a lock.
func Contended(err error) bool { return hasCode(err, "40", "55P03") }

// Duplicate reports whether a statement broke a unique index.
func Duplicate(err error) bool { return hasCode(err, "23505") }

func disconnected(err error) bool {
	if err == nil {
		return false
	}
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	// Connection, resources, shutdown, I/O, a standby, and idle in a transaction.
	return refused || network || hasCode(err, "08", "53", "57", "58", "25006", "25P03") || hungUp(err)
}

func hungUp(err error) bool {
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, pgconn.ErrConnClosed)
}

func hasCode(err error, prefixes ...string) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, prefix := range prefixes {
			if strings.HasPrefix(refusal.Code, prefix) {
				return true
			}
		}
	}
	return false
}

// Persist calls try until the database is available or ctx ends. An earlier
// try may have committed, so try must be safe to repeat.
func Persist[T any](ctx context.Context, try func() (T, error)) (T, error) {
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		result, err := try()
		if !Unavailable(err) {
			return result, err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return result, context.Cause(ctx)
		}
	}
}
