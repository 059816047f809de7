package tasks

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

// streamBytes bounds what one stream holds of its log at a time.
const streamBytes = 256 << 10

var (
	watchSQL   = postgres.Named(headQueries, "watch")
	errClosing = wire.Errorf(wire.Unavailable, "this server is shutting down, and the task goes on: repeat the request")
)

// Stream follows one task's log. It holds no connection, and while the task is
// quiet it makes no query.
type Stream struct {
	service *Service
	caller  identity.Caller
	task    uuid.UUID
	changed chan struct{}
	pending []eventlog.Event
	// after is the last event taken, and known the last one known to exist.
	after, known int
	// pauseFrom is the first event at which an interrupted state ends the stream.
	pauseFrom int
	// behind is set while the log may hold more than was read.
	behind bool
	over   bool
}

// openStream returns a stream of pending, and then of the events after after.
func (s *Service) openStream(ctx context.Context, caller identity.Caller, head *Head, pending []eventlog.Event, after, pauseFrom int) (*Stream, error) {
	if !head.Watched && !head.State.Terminal() {
		if _, err := s.log.db.Exec(ctx, watchSQL, head.Key); err != nil {
			return nil, err
		}
	}
	// The first read comes after this, so no event falls between the two.
	changed := s.watches.add(head.Key)
	return &Stream{service: s, caller: caller, task: head.Key, changed: changed, pending: pending, after: after, known: head.LastSeq, pauseFrom: pauseFrom, behind: true}, nil
}

// Close must be called once.
func (s *Stream) Close() { s.service.watches.remove(s.task, s.changed) }

// Ends reports whether event is the stream's last.
func (s *Stream) Ends(event eventlog.Event) bool {
	return event.State.Terminal() || event.State.Interrupted() && event.Seq >= s.pauseFrom
}

// Next returns the next events; or none, after patience; or io.EOF at the end.
// It waits out an outage of the database, and fails once the caller's credential has ended.
func (s *Stream) Next(ctx context.Context, patience time.Duration) ([]eventlog.Event, error) {
	if s.over {
		return nil, io.EOF
	}
	if s.caller.Ended() {
		return nil, identity.ErrEnded
	}
	if !s.caller.Expires.IsZero() {
		patience = min(patience, time.Until(s.caller.Expires))
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for len(s.pending) == 0 {
		var retry <-chan time.Time
		if s.behind {
			if err := s.read(ctx); err == nil {
				continue
			} else if ctx.Err() != nil || !postgres.Unavailable(err) {
				return nil, err
			}
			retry = time.After(time.Second)
		}
		select {
		case <-s.changed:
			s.behind = true
		case <-retry:
		case <-timer.C:
			return nil, nil
		case <-s.caller.Revoked():
			return nil, identity.ErrEnded
		case <-s.service.watches.closed:
			return nil, errClosing
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	events := s.pending
	s.pending = nil
	if last := slices.IndexFunc(events, s.Ends); last >= 0 {
		events, s.over = events[:last+1], true
	}
	return events, nil
}

func (s *Stream) read(ctx context.Context) error {
	span := eventlog.Range{Task: s.task, After: s.after, UpTo: eventlog.End, Bytes: streamBytes}
	events, err := s.service.log.Read(ctx, span)
	if err != nil {
		return err
	}
	if len(events) == 0 && s.after < s.known {
		return ErrNotFound
	}
	s.pending, s.after, s.behind = events, s.after+len(events), span.Filled(events)
	return nil
}
