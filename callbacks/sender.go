package callbacks

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/internal/batch"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/telemetry"
	"github.com/postrider/postrider/jobs"
)

const (
	// turn is how long a cursor keeps its sender while others wait for one.
	turn = time.Second
	// lastCall is how long a stopping worker waits for requests under way.
	lastCall = time.Second
	// Requests that hang time out together, and each successor needs a TLS
	// handshake. Their senders come free at this rate, so that the burst does
	// not take the processor from endpoints that answer.
	timeoutsPerSecond = 50
	// A breaker that opens has its whole backlog to park, which is in no hurry either.
	parksPerSecond = 500

	causeUnopened = "not sent: its credentials cannot be opened"
)

// SenderOptions configure a Sender.
type SenderOptions struct {
	DB     *postgres.DB
	Log    *eventlog.Reader
	Lease  *jobs.Lease
	Client *destination.Client
	Signer *crypto.Signer
	Keys   *crypto.KeyRing
	// AtOnce and PerEndpoint cap this worker's requests in flight.
	AtOnce, PerEndpoint int
	// Rate, unless 0, caps the requests a second to an endpoint from all workers.
	Rate float64
	// GiveUp is how long a config may fail before it is dead.
	GiveUp time.Duration
}

// Sender is a worker's pool of senders. Each holds one cursor at a time.
type Sender struct {
	db         *postgres.DB
	log        *eventlog.Reader
	lease      *jobs.Lease
	client     *destination.Client
	signer     *crypto.Signer
	keys       *crypto.KeyRing
	giveUp     time.Duration
	rate       float64
	dispatcher *jobs.Dispatcher
	steps      batch.Batcher[*step, committed]
	endpoints  endpoints
	// timeouts and parks pace the return of senders to the pool.
	timeouts, parks *rate.Limiter

	sending    sync.Map // of hold
	lacked     sync.Map // of the ids of encryption keys that cursors needed
	unattended map[hold]bool
	draining   atomic.Bool
	// tripping keeps a wave of failures to one of the pool's connections.
	tripping sync.Mutex
	// requests ends when a stopping worker no longer waits for receivers, and
	// commits when it no longer waits for the database.
	requests, commits       context.Context //nolint:containedctx // they outlive every call
	endRequests, endCommits context.CancelFunc
}

// NewSender returns a sender that does nothing until Run.
func NewSender(o SenderOptions) *Sender {
	s := &Sender{db: o.DB, log: o.Log, lease: o.Lease, client: o.Client, signer: o.Signer, keys: o.Keys, giveUp: o.GiveUp, rate: o.Rate}
	s.endpoints.atMost, s.endpoints.known = o.PerEndpoint, map[string]*endpoint{}
	s.timeouts, s.parks = rate.NewLimiter(timeoutsPerSecond, 1), rate.NewLimiter(parksPerSecond, 1)
	s.steps.Run, s.steps.Compare, s.steps.Items = s.commitAll, compareSteps, stepsAtOnce
	s.dispatcher = jobs.NewDispatcher(s, o.Lease, o.AtOnce)
	s.requests, s.endRequests = context.WithCancel(context.Background())
	s.commits, s.endCommits = context.WithCancel(context.Background())
	// A worker that cannot sign leaves every cursor to those that can.
	s.draining.Store(o.Signer == nil)
	return s
}

// Dispatcher is what delivery jobs wake. It is nil if this worker cannot sign.
func (s *Sender) Dispatcher() *jobs.Dispatcher {
	if s.signer == nil {
		return nil
	}
	return s.dispatcher
}

// Run delivers until ctx ends, and returns when it has let go of every cursor.
func (s *Sender) Run(ctx context.Context) {
	if s.signer == nil {
		return
	}
	context.AfterFunc(ctx, func() {
		s.draining.Store(true)
		time.AfterFunc(lastCall, s.endRequests)
		time.AfterFunc(3*lastCall, s.endCommits)
	})
	var breakers sync.WaitGroup
	breakers.Go(func() { jobs.Every(ctx, jobs.SweepPeriod, "breakers", s.tendBreakers) })
	s.dispatcher.Run(ctx)
	breakers.Wait()
}

// deliver sends what a cursor is owed. Nothing is sent until the step before
// it is committed, so a death repeats one event at most.
func (s *Sender) deliver(c *cursor) {
	s.sending.Store(c.hold, nil)
	defer s.sending.Delete(c.hold)
	for began := time.Now(); ; {
		next := s.attempt(c)
		if s.draining.Load() || !c.paced && time.Since(began) > turn && s.dispatcher.Contended() {
			next.keep = false
		}
		if s.commit(next) {
			continue
		}
		if next.result.Failure == destination.Timeout {
			s.pause(s.timeouts.Reserve().Delay())
		} else if c.blocked {
			s.pause(s.parks.Reserve().Delay())
		}
		return
	}
}

// pause waits, unless the worker is stopping, and reports whether it had to.
func (s *Sender) pause(wait time.Duration) bool {
	select {
	case <-time.After(wait):
	case <-s.requests.Done():
	}
	return wait > 0
}

// attempt tries the cursor's next event, and returns the step to commit.
func (s *Sender) attempt(c *cursor) *step {
	if c.blocked {
		return &step{cursor: c, park: true}
	}
	if s.rate > 0 && !c.paced && s.pause(s.endpoints.pace(c.lane.Name, s.rate/float64(s.lease.Workers()))) {
		// A commit first, in case the config was deleted meanwhile.
		c.paced = true
		return &step{cursor: c, keep: true}
	}
	c.paced = false
	seq, body, err := s.nextBody(s.requests, c)
	switch {
	case postgres.Unavailable(err) || s.requests.Err() != nil:
		return &step{cursor: c}
	case err != nil:
		slog.Error("could not read an event to deliver", "task", c.Task, "error", err)
		return s.judge(c, c.acked+1, destination.Result{Cause: "the event could not be read"})
	case body == nil:
		// Failures left standing would keep the next append from waking the cursor.
		c.acked, c.attempts, c.failingFor = seq, 0, 0
		return &step{cursor: c, keep: true}
	}
	err = s.open(c)
	if _, missing := errors.AsType[*crypto.MissingKeyError](err); missing {
		// No fault of the config's: it waits, at no cost in attempts, for a worker with the key.
		// This one claims no more of its kind, or its own timer would win every race for them.
		s.lacked.Store(crypto.KeyID(c.sealed), nil)
		return &step{cursor: c}
	} else if err != nil {
		slog.Error("a callback waits: its credentials cannot be opened", "task", c.Task, "error", err)
		return s.judge(c, seq, destination.Result{Cause: causeUnopened})
	}
	header := s.header(c, seq, body)
	leave := s.endpoints.enter(c.lane.Name)
	if leave == nil {
		return &step{cursor: c}
	}
	defer leave()
	if !c.term.Valid() {
		return &step{cursor: c}
	}
	ctx, span := telemetry.Start(s.requests, c.trace, "callback", trace.SpanKindClient)
	telemetry.Inject(ctx, header)
	result := s.client.Post(s.requests, c.url, header, body, c.secrets.token, c.secrets.credentials)
	if result.Status == 0 && s.requests.Err() != nil {
		span.End("cut short by the worker")
		return &step{cursor: c} // cut short by us: no fault of the receiver
	}
	s.learn(c, result)
	next := s.judge(c, seq, result)
	record(ctx, span, next)
	return next
}

// judge applies the table of receivers' answers to the cursor.
func (s *Sender) judge(c *cursor, seq int, result destination.Result) *step {
	next := &step{cursor: c, seq: seq, attempt: c.attempts + 1, result: result}
	switch {
	case result.Status/100 == 2:
		c.acked, c.attempts, c.failingFor = seq, 0, 0
		next.outcome, next.keep = Delivered, true
	case result.Status == http.StatusGone:
		c.state, next.outcome = Disabled, Gone
	case result.Status == http.StatusRequestEntityTooLarge && c.omittedSeq != seq:
		c.omittedSeq = seq
		c.attempts++
		next.outcome, next.keep = DeadLetter, true
	default:
		c.attempts++
		next.outcome, next.delay = Failed, destination.RetryDelay(c.attempts, result.RetryAfter)
		next.park = !blamesTheRequest(result.Status)
		if c.failingFor >= s.giveUp {
			c.state = Dead
			slog.Warn("a push config is dead", "task", c.Task, "endpoint", c.lane.Name, "cause", result.Cause)
		}
	}
	return next
}

// commit stores a step, and reports whether the sender still holds the cursor.
func (s *Sender) commit(next *step) bool {
	answer, err := postgres.Persist(s.commits, func() (committed, error) { return s.steps.Do(s.commits, next) })
	if err != nil {
		slog.Error("could not commit a cursor; its last event will be sent again", "task", next.Task, "error", err)
		return false
	}
	if due, lane := answer.due, next.lane; due != nil {
		time.AfterFunc(next.delay, func() { s.dispatcher.Wake(lane, *due) })
	}
	next.head = answer.head
	return answer.kept
}
