package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/postrider/postrider/tests/rig"
)

// run is to one workload what a testing.T is to a test. Its first error ends it.
type run struct {
	scale float64
	ctx   context.Context
	stop  context.CancelFunc

	mu       sync.Mutex
	failed   bool
	cleanups []func()
}

// perform runs one workload, cleans up after it and reports whether it succeeded.
func perform(ctx context.Context, scale float64, measure func(*run)) bool {
	r := &run{scale: scale}
	r.ctx, r.stop = context.WithCancel(ctx)
	go func() {
		defer r.stop()
		measure(r)
	}()
	<-r.ctx.Done()

	r.mu.Lock()
	cleanups := r.cleanups
	r.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	return !r.Failed() && ctx.Err() == nil
}

// size scales a workload's count.
func (r *run) size(n int) int { return max(1, int(float64(n)*r.scale)) }

// report prints one figure.
func (r *run) report(name, format string, args ...any) {
	fmt.Printf("  %-26s %s\n", name, fmt.Sprintf(format, args...))
}

func (r *run) Helper() {}

func (r *run) Cleanup(cleanup func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, cleanup)
}

func (r *run) TempDir() string {
	dir, err := os.MkdirTemp("", "postrider-bench-")
	rig.Check(r, err)
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (r *run) Failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failed
}

func (r *run) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (r *run) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed = true
	r.Logf(format, args...)
	r.stop()
}

func (r *run) Fatalf(format string, args ...any) {
	if r.ctx.Err() == nil { // Later errors come from the clean-up.
		r.Errorf(format, args...)
	}
	runtime.Goexit()
}

// samples are milliseconds, by the name of what was timed.
type samples map[string][]float64

func (s samples) add(name string, milliseconds float64) { s[name] = append(s[name], milliseconds) }

// compare prints the medians at two sizes, and their ratio.
func (r *run) compare(name string, small, large []float64) {
	from, to := percentile(small, 50), percentile(large, 50)
	r.report(name, "%7.2f ms, then %7.2f ms: %.2f times", from, to, to/from)
}
