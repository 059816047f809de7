package eventlog

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"math"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/singleflight"

	"github.com/postrider/postrider/internal/batch"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed read.sql
	queries      string
	readLargeSQL = postgres.Named(queries, "readLarge")
	readSQL      = postgres.Named(queries, "read")
)

// End is the UpTo of a range that goes as far as the log does.
const End = math.MaxInt32

const (
	foldBytes = 512 << 10
	// A larger event is read by itself, so that it holds up no batch.
	largeBytes  = 256 << 10
	largeAtOnce = 2
)

// ErrGone is returned for events that retention has deleted.
var ErrGone = wire.Errorf(wire.TaskNotFound, "task not found")

// Range asks for the first events in (After, UpTo].
type Range struct {
	Task        uuid.UUID
	After, UpTo int
	// Bytes is about how much to read. One event comes whatever its size.
	Bytes int
	// StatusesOnly leaves out artifact updates.
	StatusesOnly bool
	// Requests fills in Event.Request.
	Requests bool
}

// Filled reports whether a read that returned events may have stopped short.
func (r Range) Filled(events []Event) bool {
	return len(events) >= r.count() || Bytes(events) >= r.Bytes
}

func (r Range) count() int { return r.Bytes/256 + 1 }

// Reader reads logs, many in one statement.
type Reader struct {
	db    *postgres.DB
	reads batch.Batcher[Range, []Event]
	// Those who want the same large event at the same time share one copy.
	large      singleflight.Group
	largeTurns chan struct{}
}

// NewReader returns a reader of the logs in db.
func NewReader(db *postgres.DB) *Reader {
	r := &Reader{db: db, largeTurns: make(chan struct{}, largeAtOnce)}
	// A second statement keeps a long fold from holding up short reads.
	r.reads.Run, r.reads.Extra = r.readAll, 1
	return r
}

// Read returns the start of a range, in order.
func (r *Reader) Read(ctx context.Context, span Range) ([]Event, error) {
	events, err := r.reads.Do(ctx, span)
	for i := 0; i < len(events) && err == nil; i++ {
		if events[i].Body == nil {
			err = r.readLarge(ctx, span, &events[i])
		}
	}
	if err != nil {
		return nil, err
	}
	return events, nil
}

func (r *Reader) readLarge(ctx context.Context, span Range, event *Event) error {
	type content struct{ Body, Request []byte }
	seq := event.Seq
	shared := r.large.DoChan(fmt.Sprint(span.Task, seq, span.Requests), func() (any, error) {
		r.largeTurns <- struct{}{}
		defer func() { <-r.largeTurns }()
		return postgres.Rows[content](context.WithoutCancel(ctx), r.db, readLargeSQL, span.Task, seq, span.Requests)
	})
	select {
	case result := <-shared:
		rows, _ := result.Val.([]content)
		if result.Err != nil || len(rows) == 0 {
			return cmp.Or(result.Err, error(ErrGone))
		}
		event.Body, event.Request = rows[0].Body, rows[0].Request
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *Reader) readAll(ctx context.Context, spans []Range, out [][]Event) error {
	return r.db.Pipeline(ctx, func(b *pgx.Batch) {
		b.Queue(readSQL,
			postgres.Column(spans, func(s Range) [16]byte { return s.Task }),
			postgres.Column(spans, func(s Range) int32 { return int32(s.After) }),
			postgres.Column(spans, func(s Range) int32 { return int32(s.UpTo) }),
			postgres.Column(spans, func(s Range) int32 { return int32(s.Bytes) }),
			postgres.Column(spans, func(s Range) int32 { return int32(s.count()) }),
			postgres.Column(spans, func(s Range) bool { return s.StatusesOnly }),
			postgres.Column(spans, func(s Range) bool { return s.Requests }),
			largeBytes,
		).Query(func(rows pgx.Rows) error {
			var item int
			var event Event
			var state int16
			_, err := pgx.ForEachRow(rows, []any{&item, &event.Seq, (*int16)(&event.Kind), &state, &event.Body, &event.Request}, func() error {
				event.State = wire.StateOf(state)
				out[item-1] = append(out[item-1], event)
				return nil
			})
			return err
		})
	})
}

// Task returns a task as it stood after event upTo, with or without artifacts.
func (r *Reader) Task(ctx context.Context, task uuid.UUID, upTo int, artifacts bool) (*wire.Task, error) {
	var fold wire.Fold
	for after := 0; after < upTo; {
		span := Range{Task: task, After: after, UpTo: upTo, Bytes: foldBytes, StatusesOnly: !artifacts}
		events, err := r.Read(ctx, span)
		if err != nil {
			return nil, err
		}
		if len(events) == 0 {
			if artifacts || after == 0 {
				return nil, ErrGone
			}
			break
		}
		if err := FoldInto(&fold, events); err != nil {
			return nil, err
		}
		after = events[len(events)-1].Seq
	}
	if !artifacts {
		fold.Task.Artifacts = nil
	}
	return &fold.Task, nil
}
