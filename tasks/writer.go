package tasks

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/spawn"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/wire"
)

const (
	// An action waits once this much of its output is not yet being written.
	bufferEvents = 512
	bufferBytes  = 1 << 20
	// keptBytes bounds a first event that is kept in memory for the sender.
	keptBytes = 64 << 10
)

// ErrRunOver is the answer to output that follows the end of a run.
var ErrRunOver = errors.New("the run has ended")

// Output is one atomic change that a run makes.
type Output struct {
	// Events are checked already. A state that ends the turn must come last.
	Events []wire.Event
	// Reply marks the last event as the status that carries a bare reply.
	Reply      bool
	Checkpoint []byte
	ReportHash []byte
	// Phase, Queued or Detached, ends a run that no event ends. Delay is the
	// time until the task is due, or until it times out.
	Phase Phase
	Delay time.Duration
	// Later lets the change wait for the next Write, Start or Flush.
	Later bool
}

// Writer appends a run's output under the run's fence. Output that arrives
// while a commit is in flight joins the next one.
type Writer struct {
	ctx  context.Context //nolint:containedctx // commits outlive the calls that ask for them
	log  *Log
	head *Head
	// wait is how long the task may wait for a follow-up.
	wait time.Duration
	// failed is called once, when a commit is refused or cannot be made.
	failed func(error)

	mu           sync.Mutex
	changed      *sync.Cond
	next         *write
	nextBytes    int
	number       int
	length, size int
	earlier      []eventlog.Event
	flushing     bool
	over         bool
	ending       string
	err          error
}

// NewWriter returns the writer of a claimed task. It keeps trying through an
// outage until ctx ends. turn may be nil.
func (l *Log) NewWriter(ctx context.Context, head *Head, turn *Turn, wait time.Duration, failed func(error)) *Writer {
	w := &Writer{ctx: ctx, log: l, head: head, wait: wait, failed: failed, number: head.Writes, length: head.LastSeq, size: head.Bytes}
	w.changed = sync.NewCond(&w.mu)
	if turn != nil && len(turn.event.Body) <= keptBytes {
		w.earlier = []eventlog.Event{turn.event}
	}
	return w
}

// Write queues a change, all of it or none. A *wire.Error says that it would
// pass a limit, and the writer stays usable.
func (w *Writer) Write(output Output) error {
	change := write{head: w.head, phase: output.Phase, delay: output.Delay}
	for _, event := range output.Events {
		if err := change.add(event); err != nil {
			return wire.Errorf(wire.InvalidParams, "it cannot be written as JSON: %v", err)
		}
	}
	if output.Reply {
		change.events[len(change.events)-1].Kind = eventlog.Reply
	}
	change.settle(w.wait)

	w.mu.Lock()
	defer w.mu.Unlock()
	for w.err == nil && w.next != nil && (len(w.next.events) >= bufferEvents || w.nextBytes >= bufferBytes) {
		w.startFlushing()
		w.changed.Wait()
	}
	switch {
	case w.err != nil:
		return w.err
	case w.over:
		return ErrRunOver
	}
	if err := w.log.checkRoom(w.length, w.size, change.events); err != nil {
		return err
	}
	w.merge(&change, output)
	if !output.Later {
		w.startFlushing()
	}
	return nil
}

func (w *Writer) merge(change *write, output Output) {
	if w.next == nil {
		w.number++
		w.next, w.nextBytes = &write{head: w.head, number: w.number, earlier: w.earlier}, 0
		w.earlier = nil
	}
	next, size := w.next, eventlog.Bytes(change.events)
	next.events = append(next.events, change.events...)
	next.phase, next.delay = change.phase, change.delay
	if change.state != "" {
		next.state, next.at = change.state, change.at
	}
	if output.Checkpoint != nil {
		next.checkpoint = output.Checkpoint
	}
	if output.ReportHash != nil {
		next.reportHash = output.ReportHash
	}
	w.nextBytes += size
	w.length, w.size = w.length+len(change.events), w.size+size
	if w.over = change.phase != ""; w.over {
		w.ending = cmp.Or(change.state.Short(), string(change.phase))
	}
}

// Over reports whether a change that ends the run was written.
func (w *Writer) Over() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.over
}

// Ending names how the run ended: a state, queued or detached; or else ousted,
// if its end was not its own.
func (w *Writer) Ending() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.over || w.err != nil {
		return "ousted"
	}
	return w.ending
}

// Start begins to commit what was written for later.
func (w *Writer) Start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.startFlushing()
}

// Flush returns once all that was written is committed. jobs.ErrFenced says
// that the task was ended or taken over instead.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.startFlushing(); w.flushing; {
		w.changed.Wait()
	}
	return w.err
}

func (w *Writer) startFlushing() {
	if !w.flushing && w.next != nil && w.err == nil {
		w.flushing = true
		spawn.Go(w.flush)
	}
}

func (w *Writer) flush() {
	w.mu.Lock()
	for w.next != nil && w.err == nil {
		next := w.next
		w.next = nil
		w.changed.Broadcast()
		w.mu.Unlock()
		err := w.commit(next)
		if err != nil {
			w.failed(err)
		}
		w.mu.Lock()
		w.err = err
	}
	w.flushing = false
	w.changed.Broadcast()
	w.mu.Unlock()
}

func (w *Writer) commit(next *write) error {
	tries := 0
	_, err := postgres.Persist(w.ctx, func() (int, error) {
		tries++
		length, err := w.log.append(w.ctx, next)
		if length > 0 || err != nil {
			return length, err
		}
		if tries == 1 {
			return 0, jobs.ErrFenced
		}
		// The refusal may be of a repeat: a try that seemed to fail got through.
		head, err := w.log.Head(w.ctx, w.head.Key)
		if err == nil && (head.Fence != w.head.Fence || head.Writes < next.number) {
			err = jobs.ErrFenced
		}
		return 0, err
	})
	return err
}
