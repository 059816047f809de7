// Package batch is group commit: while one statement is in flight callers
// queue, and the next statement takes them all. There is no timer, so an idle
// system adds no delay.
package batch

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/postrider/postrider/internal/postgres"
)

const (
	// MaxItems also keeps a batch's task keys within one notification.
	MaxItems = 200
	maxBytes = 2 << 20
)

// Batcher gathers calls of Do into calls of Run.
type Batcher[In, Out any] struct {
	// Run handles a batch in one transaction, and fills out in the order of in.
	Run func(ctx context.Context, in []In, out []Out) error
	// Compare, if set, sorts a batch, so that all statements lock rows in one
	// order. Items that compare equal go into separate batches.
	Compare func(a, b In) int
	// Bytes, if set, bounds a batch by size too.
	Bytes func(In) int
	// Extra is how many statements may be in flight beside the first.
	Extra int
	// Items, if set, takes the place of MaxItems.
	Items int

	mu       sync.Mutex
	queue    []*call[In, Out]
	inFlight int
}

type call[In, Out any] struct {
	ctx  context.Context //nolint:containedctx // says whether the caller still waits
	in   In
	out  Out
	err  error
	done chan struct{}
}

// Do returns once the item's batch has committed. If ctx ends first, the item
// may still be committed.
func (b *Batcher[In, Out]) Do(ctx context.Context, in In) (Out, error) {
	c := &call[In, Out]{ctx: ctx, in: in, done: make(chan struct{})}
	b.mu.Lock()
	b.queue = append(b.queue, c)
	if b.inFlight <= b.Extra {
		b.inFlight++
		go b.drain()
	}
	b.mu.Unlock()

	select {
	case <-c.done:
		return c.out, c.err
	case <-ctx.Done():
		var none Out
		return none, context.Cause(ctx)
	}
}

// CatchUp waits, if more than a batch is queued, for the calls beyond that to be
// done. Whoever starts callers uses it to keep them from piling up.
func (b *Batcher[In, Out]) CatchUp() {
	b.mu.Lock()
	excess := len(b.queue) - cmp.Or(b.Items, MaxItems)
	if excess <= 0 {
		b.mu.Unlock()
		return
	}
	last := b.queue[excess-1]
	b.mu.Unlock()
	select {
	case <-last.done:
	case <-last.ctx.Done():
	}
}

func (b *Batcher[In, Out]) drain() {
	for calls := b.take(); len(calls) > 0; calls = b.take() {
		if err := b.run(calls); outage(err) {
			// Those behind would each wait out the same timeout.
			b.mu.Lock()
			waiting := b.queue
			b.queue = nil
			b.mu.Unlock()
			fail(waiting, err)
		}
	}
}

// take returns the next batch. If there is none, the caller must stop.
func (b *Batcher[In, Out]) take() []*call[In, Out] {
	b.mu.Lock()
	defer b.mu.Unlock()
	most := cmp.Or(b.Items, MaxItems)
	calls := make([]*call[In, Out], 0, min(len(b.queue), most))
	for bytes := 0; len(b.queue) > 0 && len(calls) < most && bytes < maxBytes; {
		c := b.queue[0]
		b.queue[0], b.queue = nil, b.queue[1:]
		if c.ctx.Err() != nil {
			continue
		}
		calls = append(calls, c)
		if b.Bytes != nil {
			bytes += b.Bytes(c.in)
		}
	}
	if len(calls) == 0 {
		b.inFlight--
	}
	if b.Compare == nil || len(calls) < 2 {
		return calls
	}

	slices.SortStableFunc(calls, func(x, y *call[In, Out]) int { return b.Compare(x.in, y.in) })
	distinct, later := calls[:1], []*call[In, Out](nil)
	for _, c := range calls[1:] {
		if b.Compare(distinct[len(distinct)-1].in, c.in) == 0 {
			later = append(later, c)
		} else {
			distinct = append(distinct, c)
		}
	}
	if later != nil {
		b.queue = append(later, b.queue...)
	}
	return distinct
}

func (b *Batcher[In, Out]) run(calls []*call[In, Out]) error {
	out := make([]Out, len(calls))
	err := b.Run(context.Background(), postgres.Column(calls, func(c *call[In, Out]) In { return c.in }), out)
	switch {
	case err == nil:
		for i, c := range calls {
			c.out = out[i]
			close(c.done)
		}
	case len(calls) == 1 || outage(err):
		fail(calls, err)
	default:
		// One item is at fault. Find it by halves, without holding up the queue.
		for half := range slices.Chunk(calls, (len(calls)+1)/2) {
			go func() { _ = b.run(half) }()
		}
	}
	return err
}

func outage(err error) bool { return postgres.Unavailable(err) && !postgres.Contended(err) }

func fail[In, Out any](calls []*call[In, Out], err error) {
	for _, c := range calls {
		c.err = err
		close(c.done)
	}
}
