package jobs

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// emptyQueue counts claims, and never has anything to give.
type emptyQueue struct{ claims atomic.Int32 }

func (*emptyQueue) Allowance(Lane) Allowance                   { return Allowance{AtOnce: 1} }
func (*emptyQueue) Waiting(context.Context) ([]Backlog, error) { return nil, nil }
func (*emptyQueue) Reconcile(context.Context, *Term) error     { return nil }

func (q *emptyQueue) Claim(context.Context, *Term, []Grant) ([]Claim, error) {
	q.claims.Add(1)
	return nil, nil
}

func TestAClaimThatFindsNothingIsRepeatedOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		term, lease, queue := &Term{Context: t.Context()}, &Lease{}, &emptyQueue{}
		term.until.Store(new(time.Now().Add(time.Hour)))
		lease.term.Store(term)
		dispatcher := NewDispatcher(queue, lease, 10)
		go dispatcher.Run(t.Context())

		dispatcher.Wake(Lane{Name: "echo"}, time.Now())
		time.Sleep(SweepPeriod / 2)
		if got := queue.claims.Load(); got != 2 {
			t.Errorf("%d claims, want 2", got)
		}
	})
}
