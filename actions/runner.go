package actions

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

// Why a run is stopped, beside jobs.ErrFenced.
var (
	errTimedOut = errors.New("the run timed out")
	errShutDown = errors.New("the worker is shutting down")
)

// Runner is a worker's pool of action runs.
type Runner struct {
	catalog    *Catalog
	log        *tasks.Log
	lease      *jobs.Lease
	limits     wire.Limits
	dispatcher *jobs.Dispatcher
	// serving ends when runs should be handed over, and aborted is closed when
	// those that cannot be must stop all the same.
	serving context.Context //nolint:containedctx // each run watches it
	aborted <-chan struct{}

	mu      sync.Mutex
	running map[uuid.UUID]*execution
}

// NewRunner returns a runner with size slots, which does nothing until Run.
func NewRunner(catalog *Catalog, log *tasks.Log, lease *jobs.Lease, listener *postgres.Listener, limits wire.Limits, size int) *Runner {
	r := &Runner{catalog: catalog, log: log, lease: lease, limits: limits, running: map[uuid.UUID]*execution{}}
	r.dispatcher = jobs.NewDispatcher(r, lease, size)
	tasks.OnOusted(listener, r.oust)
	return r
}

// Dispatcher is what run jobs wake.
func (r *Runner) Dispatcher() *jobs.Dispatcher { return r.dispatcher }

// Run runs actions until ctx ends. It then hands over the runs that another
// worker can take, and waits for the rest until abort is closed.
func (r *Runner) Run(ctx context.Context, abort <-chan struct{}) {
	r.serving, r.aborted = ctx, abort
	r.dispatcher.Run(ctx)
}

// Allowance implements jobs.Queue.
func (r *Runner) Allowance(lane jobs.Lane) jobs.Allowance {
	skill := r.catalog.find(lane.Name)
	switch {
	case skill == nil:
		return jobs.Allowance{}
	case skill.Concurrency > 0:
		return jobs.Allowance{AtOnce: skill.Concurrency, Share: lane}
	}
	return jobs.Allowance{AtOnce: math.MaxInt, Share: lane}
}

// Waiting implements jobs.Queue.
func (r *Runner) Waiting(ctx context.Context) ([]jobs.Backlog, error) {
	waiting, err := r.log.Waiting(ctx)
	return slices.DeleteFunc(waiting, func(b jobs.Backlog) bool { return r.catalog.find(b.Name) == nil }), err
}

// Claim implements jobs.Queue.
func (r *Runner) Claim(ctx context.Context, term *jobs.Term, grants []jobs.Grant) ([]jobs.Claim, error) {
	claimed, err := r.log.Claim(ctx, term.ID, grants)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return postgres.Column(claimed, func(task tasks.Claimed) jobs.Claim {
		e := newExecution(r, term, task)
		if earlier := r.running[task.Key]; earlier != nil {
			earlier.stop(jobs.ErrFenced)
		}
		r.running[task.Key] = e
		return jobs.Claim{Grant: task.Grant, Due: task.Due, Work: func() {
			defer r.forget(e)
			e.execute()
		}}
	}), nil
}

func (r *Runner) forget(e *execution) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running[e.task.Key] == e {
		delete(r.running, e.task.Key)
	}
}

func (r *Runner) oust(task uuid.UUID) {
	r.mu.Lock()
	e := r.running[task]
	r.mu.Unlock()
	if e == nil {
		return
	}
	// A late notification may be about an earlier run of the same task.
	go func() {
		if head, err := r.log.Head(e.ctx, task); err == nil && head.Fence != e.task.Fence {
			e.stop(jobs.ErrFenced)
		}
	}()
}

// Reconcile implements jobs.Queue. It also stops runs whose notification was
// lost.
func (r *Runner) Reconcile(ctx context.Context, term *jobs.Term) error {
	r.mu.Lock()
	running := maps.Clone(r.running)
	r.mu.Unlock()
	held, err := r.log.Held(ctx, term.ID)
	if err != nil {
		return err
	}
	for _, hold := range held {
		if e := running[hold.Key]; e != nil && e.task.Fence == hold.Fence {
			delete(running, hold.Key)
		} else if err := r.log.Unclaim(ctx, hold); err != nil {
			return err
		}
	}
	for key := range running {
		r.oust(key)
	}
	return nil
}

// Cancel tells an action that its task was ended, unless the worker that was
// running it is there to do so.
func (r *Runner) Cancel(ctx context.Context, job jobs.Cancellation) error {
	head, err := r.log.Head(ctx, job.Task)
	if errors.Is(err, tasks.ErrNotFound) {
		return nil
	}
	if err != nil || head.Phase != tasks.Done || head.Fence != job.Fence || head.State == wire.Completed {
		return err
	}
	skill := r.catalog.find(head.Skill)
	canceler, wantsToKnow := skill.Action.(Canceler)
	if !wantsToKnow {
		return nil
	}
	if job.Holder != nil {
		if present, err := r.lease.Present(ctx, *job.Holder); present || err != nil {
			return err
		}
	}
	turn, err := r.log.Turn(ctx, head)
	if err != nil {
		return err
	}
	run, err := newRun(ctx, r.log, skill, head, turn)
	if err != nil {
		return err
	}
	return canceler.Cancel(ctx, run)
}
