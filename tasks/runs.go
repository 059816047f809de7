package tasks

import (
	"context"
	_ "embed"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed runs.sql
	runQueries string
	claimSQL   = headColumns.Replace(postgres.Named(runQueries, "claim"))
	waitingSQL = postgres.Named(runQueries, "waiting")
	unclaimSQL = postgres.Named(runQueries, "unclaim")
	heldSQL    = postgres.Named(runQueries, "held")
)

// Claimed is a task that a worker now holds, to run its action.
type Claimed struct {
	*Head
	// Grant is an index into the grants.
	Grant int
	Due   time.Time
	// Age is the time since this turn's first run was claimed.
	Age time.Duration
	// first is the body and the request of the task's first event, or nil.
	first [][]byte
}

// claimedBytes bounds a task whose first message comes with its claim.
const claimedBytes = 16 << 10

// Claim takes queued tasks for a worker, under a new fence.
func (l *Log) Claim(ctx context.Context, holder uuid.UUID, grants []jobs.Grant) (claimed []Claimed, err error) {
	l.appends.CatchUp() // Further runs would only wait in memory for their turn to write.
	err = l.db.Pipeline(ctx, func(b *pgx.Batch) {
		postgres.Collect(b.Queue(claimSQL, holder,
			postgres.Column(grants, func(g jobs.Grant) string { return g.Name }),
			postgres.Column(grants, func(g jobs.Grant) string { return g.Principal }),
			postgres.Column(grants, func(g jobs.Grant) time.Time { return g.Since }),
			postgres.Column(grants, func(g jobs.Grant) int32 { return int32(g.Count) }),
			claimedBytes,
		), &claimed, func(row pgx.CollectableRow) (c Claimed, err error) {
			c.Head, err = scanHead(row, &c.Grant, &c.Due, &c.Age, &c.first)
			c.Grant--
			return c, err
		})
	})
	return claimed, err
}

// Waiting lists the lanes in which a queued task is due.
func (l *Log) Waiting(ctx context.Context) ([]jobs.Backlog, error) {
	return postgres.Rows[jobs.Backlog](ctx, l.db, waitingSQL)
}

// Hold is a task under one fence.
type Hold struct {
	Key   uuid.UUID
	Fence int64
}

// Held lists the runs that holder has claimed.
func (l *Log) Held(ctx context.Context, holder uuid.UUID) ([]Hold, error) {
	return postgres.Rows[Hold](ctx, l.db, heldSQL, holder)
}

// Unclaim queues a task again whose action was never started.
func (l *Log) Unclaim(ctx context.Context, hold Hold) error {
	_, err := l.db.Exec(ctx, unclaimSQL, hold.Key, hold.Fence)
	return err
}

// OnOusted has ousted called with each task whose run was ended from outside.
func OnOusted(listener *postgres.Listener, ousted func(uuid.UUID)) {
	listener.On(oustedChannel, func(payload string) {
		for key := range keysIn(payload) {
			ousted(key)
		}
	}, func() {}) // Reconcile finds the ones that were missed
}

// Turn is a client's message, as an action needs it.
type Turn struct {
	Request
	Message *wire.Message
	// event carried the message.
	event eventlog.Event
}

// Input is the message's explicit input, or else {"text": its first text part}.
func (t *Turn) Input() (jsontext.Value, error) {
	route, err := RouteOf(t.Metadata, t.Message)
	if err != nil {
		return nil, err
	}
	return route.InputFor(t.Message)
}

// Turn reads the message that a task is working on.
func (l *Log) Turn(ctx context.Context, head *Head) (*Turn, error) {
	events, err := l.Read(ctx, eventlog.Range{Task: head.Key, After: head.TurnSeq - 1, UpTo: head.TurnSeq, Bytes: 1, Requests: true})
	if err != nil {
		return nil, err
	}
	if len(events) == 0 {
		return nil, ErrNotFound
	}
	return decodeTurn(events[0])
}

// TurnOf is Turn for a task that was just claimed.
func (l *Log) TurnOf(ctx context.Context, task Claimed) (*Turn, error) {
	if task.first == nil {
		return l.Turn(ctx, task.Head)
	}
	return decodeTurn(eventlog.Event{Seq: 1, Kind: eventlog.Snapshot, State: wire.Submitted, Body: task.first[0], Request: task.first[1]})
}

func decodeTurn(event eventlog.Event) (*Turn, error) {
	turn := &Turn{event: event}
	carrier, err := turn.event.Decode()
	if err != nil {
		return nil, err
	}
	if carrier.Task != nil {
		turn.Message = &carrier.Task.History[0]
	} else {
		turn.Message = carrier.StatusUpdate.Status.Message
	}
	if turn.event.Request != nil {
		err = wire.Decode(turn.event.Request, &turn.Request)
	}
	return turn, err
}
