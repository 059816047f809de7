// Package tasks writes the per-task event log, and holds the A2A operations on
// it, once for every binding.
package tasks

import (
	"bytes"
	"context"
	_ "embed"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/internal/batch"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed log.sql
	logQueries string
	appendSQL  = postgres.Named(logQueries, "append")
)

// Notifications carry the keys of tasks.
const (
	appendedChannel = "postrider_appended"
	// oustedChannel names tasks whose run was ended from outside.
	oustedChannel = "postrider_ousted"
)

// Log is the write side of all tasks' logs.
type Log struct {
	*eventlog.Reader
	db      *postgres.DB
	limits  wire.Limits
	lease   time.Duration
	sender  *callbacks.Sender
	heads   batch.Batcher[uuid.UUID, *Head]
	appends batch.Batcher[*write, int]
}

// NewLog returns the log in db. A worker passes its sender, which then gets
// fresh events first-hand; otherwise sender is nil.
func NewLog(db *postgres.DB, reader *eventlog.Reader, limits wire.Limits, lease time.Duration, sender *callbacks.Sender) *Log {
	l := &Log{Reader: reader, db: db, limits: limits, lease: lease, sender: sender}
	l.heads.Run = l.readHeads
	l.appends.Run = func(ctx context.Context, writes []*write, out []int) error { return l.appendAll(ctx, db, writes, out) }
	l.appends.Compare = func(a, b *write) int { return bytes.Compare(a.head.Key[:], b.head.Key[:]) }
	l.appends.Bytes = func(w *write) int { return eventlog.Bytes(w.events) }
	return l
}

// write is one atomic change of a task.
type write struct {
	head *Head
	// number counts a holder's writes. It is 0 for anyone else.
	number int
	events []eventlog.Event
	// state is the last one that the events set, at the time at.
	state wire.State
	at    time.Time
	// phase, if set, ends the run. delay is then the time until a queued task
	// is due, or until any other times out; 0 is never.
	phase Phase
	delay time.Duration
	// once, if set, makes the write happen once however often it is sent.
	once       pgtype.UUID
	checkpoint []byte
	reportHash []byte
	// tellAction has the action told that its task was ended.
	tellAction bool
	// earlier are events just before these, for the sender.
	earlier []eventlog.Event
}

// add encodes an event for the task, and stamps its status.
func (w *write) add(event wire.Event) error {
	event.Address(w.head.ID, w.head.ContextID)
	status, now := event.Status(), wire.Now()
	if status != nil {
		status.Timestamp = now
	}
	encoded, err := eventlog.Encode(event)
	if err != nil {
		return err
	}
	w.events = append(w.events, encoded)
	if status != nil {
		w.state, w.at = status.State, now
	}
	return nil
}

// settle sets the phase that follows from the write's state, if any does.
func (w *write) settle(wait time.Duration) {
	switch {
	case w.state.Terminal():
		w.phase, w.delay = Done, 0
	case w.state.Interrupted():
		w.phase, w.delay = Waiting, wait
	}
}

// append returns the log's new length, or 0 if the write was refused.
func (l *Log) append(ctx context.Context, w *write) (int, error) { return l.appends.Do(ctx, w) }

func (l *Log) appendAll(ctx context.Context, db *postgres.DB, writes []*write, lengths []int) error {
	var handOff func(func(uuid.UUID) []eventlog.Event)
	keys := postgres.Column(writes, func(w *write) uuid.UUID { return w.head.Key })
	err := db.Pipeline(ctx, func(b *pgx.Batch) {
		queueAppend(b, keys, writes).Query(func(rows pgx.Rows) error {
			var item, length int
			_, err := pgx.ForEachRow(rows, []any{&item, &length, nil, nil}, func() error {
				lengths[item-1] = length
				return nil
			})
			return err
		})
		if l.sender == nil {
			callbacks.Announce(b, keys)
		} else {
			handOff = l.sender.HandOff(b, keys)
		}
		l.queueJobs(b, writes)
	})
	if err != nil || handOff == nil {
		return err
	}

	newest := make(map[uuid.UUID][]eventlog.Event, len(writes))
	for i, w := range writes {
		if lengths[i] > 0 {
			newest[w.head.Key] = w.numbered(lengths[i])
		}
	}
	handOff(func(key uuid.UUID) []eventlog.Event { return newest[key] })
	return nil
}

// numbered returns the write's events as committed, after the earlier ones if
// nothing came between.
func (w *write) numbered(length int) []eventlog.Event {
	before := length - len(w.events)
	events := make([]eventlog.Event, 0, len(w.earlier)+len(w.events))
	if n := len(w.earlier); n > 0 && w.earlier[n-1].Seq == before {
		events = append(events, w.earlier...)
	}
	for i, event := range w.events {
		event.Seq = before + 1 + i
		events = append(events, event)
	}
	return events
}

// queueJobs also queues for writes that get refused. Such a job finds nothing to do.
func (l *Log) queueJobs(b *pgx.Batch, writes []*write) {
	lanes := map[jobs.Lane]bool{}
	for _, w := range writes {
		if w.phase == Queued && w.delay == 0 {
			lanes[jobs.Lane{Principal: w.head.Principal, Name: w.head.Skill}] = true
		}
		if w.tellAction {
			var untilKnownDead time.Duration
			if w.head.Holder != nil {
				untilKnownDead = 2 * l.lease
			}
			jobs.EnqueueCancellation(b, w.head.Skill, jobs.Cancellation{Task: w.head.Key, Fence: w.head.Fence + 1, Holder: w.head.Holder}, untilKnownDead)
		}
	}
	jobs.EnqueueRuns(b, lanes)
}

func queueAppend(b *pgx.Batch, keys []uuid.UUID, writes []*write) *pgx.QueuedQuery {
	var events []eventlog.Event
	firsts, lasts := make([]int32, len(writes)), make([]int32, len(writes))
	for i, w := range writes {
		firsts[i] = int32(len(events) + 1)
		events = append(events, w.events...)
		lasts[i] = int32(len(events))
	}
	first := func(w *write) (event eventlog.Event) {
		if len(w.events) > 0 {
			event = w.events[0]
		}
		return event
	}
	return b.Queue(appendSQL, postgres.Keys(keys),
		postgres.Column(writes, func(w *write) int64 { return w.head.Fence }),
		postgres.Column(writes, func(w *write) int32 { return int32(w.number) }),
		postgres.Column(writes, func(w *write) string {
			if w.number > 0 {
				return ""
			}
			return string(w.head.Phase)
		}),
		firsts, lasts,
		postgres.Column(writes, func(w *write) int32 { return int32(eventlog.Bytes(w.events)) }),
		postgres.Column(writes, func(w *write) int16 { return w.state.Number() }),
		postgres.Column(writes, func(w *write) time.Time { return w.at }),
		postgres.Column(writes, func(w *write) string { return string(w.phase) }),
		postgres.Column(writes, func(w *write) time.Duration { return w.delay }),
		postgres.Column(writes, func(w *write) bool { return first(w).Kind == eventlog.FollowUp }),
		postgres.Column(writes, func(w *write) pgtype.UUID { return w.once }),
		postgres.Column(writes, func(w *write) []byte { return first(w).Request }),
		postgres.Column(writes, func(w *write) []byte { return w.checkpoint }),
		postgres.Column(writes, func(w *write) []byte { return w.reportHash }),
		postgres.Column(events, func(e eventlog.Event) int16 { return int16(e.Kind) }),
		postgres.Column(events, func(e eventlog.Event) int16 { return e.State.Number() }),
		postgres.Column(events, func(e eventlog.Event) []byte { return e.Body }),
		appendedChannel, oustedChannel,
	)
}

// checkRoom refuses events that would take a task of the given size past a
// limit. Room is kept for the event that ends the task.
func (l *Log) checkRoom(length, size int, events []eventlog.Event) error {
	for _, event := range events {
		length, size = length+1, size+len(event.Body)+len(event.Request)
		switch {
		case len(event.Body) > l.limits.RequestBytes+envelopeBytes && event.Kind != eventlog.Snapshot:
			return wire.Errorf(wire.TooLarge, "an event may be at most %d bytes", l.limits.RequestBytes)
		case event.State.Terminal():
		case length >= l.limits.EventsPerTask:
			return wire.Errorf(wire.TooLarge, "a task may have at most %d events", l.limits.EventsPerTask)
		case size > l.limits.TaskBytes:
			return wire.Errorf(wire.TooLarge, "a task may hold at most %d bytes", l.limits.TaskBytes)
		}
	}
	return nil
}

// envelopeBytes is room for the ids and status that we put around content, so
// that whatever fits a request also fits an event.
const envelopeBytes = 8 << 10
