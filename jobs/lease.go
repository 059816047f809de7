package jobs

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/telemetry"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed lease.sql
	leaseQueries string
	registerSQL  = postgres.Named(leaseQueries, "register")
	renewSQL     = postgres.Named(leaseQueries, "renew")
	resignSQL    = postgres.Named(leaseQueries, "resign")
	presentSQL   = postgres.Named(leaseQueries, "present")
	aliveSQL     = postgres.Named(leaseQueries, "alive")
)

// ErrFenced says that what the caller held has passed to someone else.
var ErrFenced = errors.New("the claim was taken over")

const beatsPerLease = 5

// Term is one unbroken life of a worker's lease. Claims are made in its name.
// A worker that was taken for dead goes on under a new term.
type Term struct {
	ID uuid.UUID
	// Context ends, with ErrFenced, when the term does.
	Context context.Context //nolint:containedctx // it is the term's lifetime
	end     context.CancelCauseFunc
	until   atomic.Pointer[time.Time]
}

// Valid reports whether the lease holds right now. The time is counted from
// before the heartbeat left, so it runs out no later than in the database.
func (t *Term) Valid() bool { return time.Now().Before(*t.until.Load()) && t.Context.Err() == nil }

// Await returns once the lease holds. Call it just before starting a request.
func (t *Term) Await(ctx context.Context) error {
	for !t.Valid() {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-t.Context.Done():
			return ErrFenced
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Lease is a worker's heartbeat. It also frees what silent workers held.
type Lease struct {
	db       *postgres.DB
	process  string
	skills   []string
	length   time.Duration
	fault    func() string
	term     atomic.Pointer[Term]
	draining atomic.Bool
	peers    atomic.Int64
}

// NewLease registers a worker. db should be a pool that load cannot exhaust.
// fault says why the worker is not ready, or is empty.
func NewLease(ctx context.Context, db *postgres.DB, process string, skills []string, length time.Duration, fault func() string) (*Lease, error) {
	l := &Lease{db: db, process: process, skills: skills, length: length, fault: fault}
	if err := postgres.Await(ctx, l.begin); err != nil {
		return nil, fmt.Errorf("register the worker: %w", err)
	}
	return l, nil
}

// Term returns the current term.
func (l *Lease) Term() *Term { return l.term.Load() }

// Workers is how many workers were alive at the last heartbeat: at least one.
func (l *Lease) Workers() int { return max(1, int(l.peers.Load())) }

// Drain stops this worker from counting as available. Its lease goes on.
func (l *Lease) Drain(ctx context.Context) {
	l.draining.Store(true)
	_, _ = l.beat(ctx, l.Term()) // or else the next heartbeat says it
}

// Run keeps the lease until ctx ends, and then gives up all that it holds.
func (l *Lease) Run(ctx context.Context) {
	var connectedSince time.Time
	Every(ctx, l.length/beatsPerLease, "heartbeat", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, l.length/2)
		defer cancel()
		unbroken := l.Term().Valid()
		if err := l.renew(ctx); err != nil {
			connectedSince = time.Time{}
			return err
		}
		if connectedSince.IsZero() || !unbroken {
			connectedSince = time.Now()
		}
		// After an outage every heartbeat is stale. Others get a whole lease to return.
		return l.recover(ctx, time.Since(connectedSince) >= l.length)
	})

	term := l.Term()
	term.end(ErrFenced)
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if _, err := l.db.Exec(last, resignSQL, term.ID); err != nil {
		slog.Warn("could not resign; the lease will run out", "error", err)
		return
	}
	_ = l.recover(last, false) // any other worker does it too
}

func (l *Lease) begin(ctx context.Context) error {
	term := &Term{ID: wire.NewKey()}
	term.until.Store(new(time.Now().Add(l.length)))
	if _, err := l.db.Exec(ctx, registerSQL, term.ID, l.process, l.skills, l.fault()); err != nil {
		return err
	}
	term.Context, term.end = context.WithCancelCause(context.WithoutCancel(ctx))
	l.term.Store(term)
	return nil
}

func (l *Lease) beat(ctx context.Context, term *Term) (renewed int64, err error) {
	return l.db.Exec(ctx, renewSQL, term.ID, l.draining.Load(), l.fault(), telemetry.Delivered.Load(), telemetry.Failed.Load())
}

func (l *Lease) renew(ctx context.Context) error {
	term, until := l.Term(), time.Now().Add(l.length)
	renewed, err := l.beat(ctx, term)
	if err != nil {
		return err
	}
	if renewed == 0 {
		slog.Warn("this worker was silent past its lease, and others took over its work")
		term.end(ErrFenced)
		return l.begin(ctx)
	}
	term.until.Store(&until)
	alive, err := Alive(ctx, l.db, l.length)
	if err == nil {
		l.peers.Store(int64(alive.Ready))
	}
	return err
}

// Fleet describes the workers that take new work.
type Fleet struct {
	Ready int
	// Fault is why one of the others is not ready.
	Fault string
}

// Alive returns the fleet as it is now.
func Alive(ctx context.Context, db *postgres.DB, lease time.Duration) (Fleet, error) {
	rows, err := postgres.Rows[Fleet](ctx, db, aliveSQL, lease)
	if err != nil {
		return Fleet{}, err
	}
	return rows[0], nil
}

// Present reports whether the worker with this term has not been taken for dead.
func (l *Lease) Present(ctx context.Context, term uuid.UUID) (bool, error) {
	rows, err := l.db.Exec(ctx, presentSQL, term)
	return rows > 0, err
}
