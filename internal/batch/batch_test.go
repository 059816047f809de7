package batch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// gated is a batcher that doubles numbers, and whose first statement waits.
type gated struct {
	Batcher[int, int]
	open    chan struct{}
	mu      sync.Mutex
	batches [][]int
}

func newGated(fault func([]int) error) *gated {
	g := &gated{open: make(chan struct{})}
	g.Run = func(_ context.Context, in, out []int) error {
		<-g.open
		g.mu.Lock()
		defer g.mu.Unlock()
		g.batches = append(g.batches, slices.Clone(in))
		for i, n := range in {
			out[i] = 2 * n
		}
		return fault(in)
	}
	return g
}

// submit queues the items in order, behind the first, and returns their errors.
func (g *gated) submit(t *testing.T, items ...int) []error {
	errs := make([]error, len(items))
	for i, item := range items {
		go func() {
			var out int
			if out, errs[i] = g.Do(t.Context(), item); errs[i] == nil && out != 2*item {
				t.Errorf("item %d got %d", item, out)
			}
		}()
		synctest.Wait()
	}
	close(g.open)
	synctest.Wait()
	return errs
}

func noFault([]int) error { return nil }

func TestWaitingCallersShareOneSortedBatchWithoutTwins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(noFault)
		g.Compare = cmp.Compare[int]
		g.submit(t, 9, 3, 1, 3, 2)
		if want := [][]int{{9}, {1, 2, 3}, {3}}; !slices.EqualFunc(g.batches, want, slices.Equal) {
			t.Fatalf("batches %v, want %v", g.batches, want)
		}
	})
}

func TestBatchesAreBoundedBySize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(noFault)
		g.Bytes = func(int) int { return maxBytes / 2 }
		g.submit(t, 0, 1, 2, 3)
		if want := [][]int{{0}, {1, 2}, {3}}; !slices.EqualFunc(g.batches, want, slices.Equal) {
			t.Fatalf("batches %v, want %v", g.batches, want)
		}
	})
}

func TestOneBadItemFailsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bad := errors.New("bad")
		g := newGated(func(in []int) error {
			if slices.Contains(in, 4) {
				return bad
			}
			return nil
		})
		for item, err := range g.submit(t, 0, 1, 2, 3, 4, 5, 6) {
			if (item == 4) != errors.Is(err, bad) {
				t.Errorf("item %d: %v", item, err)
			}
		}
	})
}

func TestAnOutageFailsTheQueueAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(func([]int) error { return io.ErrUnexpectedEOF })
		for item, err := range g.submit(t, 0, 1, 2) {
			if !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("item %d: %v", item, err)
			}
		}
		if len(g.batches) != 1 {
			t.Errorf("%d statements were tried, want 1", len(g.batches))
		}
	})
}

func TestCatchUpWaitsOnlyForCallsBeyondOneBatch(t *testing.T) {
	for queued, wantWait := range map[int]bool{2: false, 3: true} {
		synctest.Test(t, func(t *testing.T) {
			g := newGated(noFault)
			g.Items = 2
			for item := range 1 + queued {
				go func() { _, _ = g.Do(t.Context(), item) }()
				synctest.Wait()
			}
			var returned atomic.Bool
			go func() {
				g.CatchUp()
				returned.Store(true)
			}()
			if synctest.Wait(); returned.Load() == wantWait {
				t.Errorf("with %d queued, it has returned: %t", queued, returned.Load())
			}
			close(g.open)
			if synctest.Wait(); !returned.Load() {
				t.Error("it waits although all is done")
			}
		})
	}
}
