package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/telemetry"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

const (
	// maxLosses stops a task that may be what kills its workers.
	maxLosses = 20
	// workingPause lets a quick action's output share a commit with "working".
	workingPause = 2 * time.Millisecond
	maxRetryWait = 30 * time.Second
	// grace bounds telling an action that its task has ended, and a last write.
	grace = 5 * time.Second

	outcomeUnknown = "the worker stopped while the action ran, so its outcome is unknown; it was not started again"
)

// execution takes one claimed task to the end of its run.
type execution struct {
	runner *Runner
	term   *jobs.Term
	task   tasks.Claimed
	skill  *Skill
	// ctx is the action's. Writes go on after it ends, until they are abandoned.
	ctx, writes   context.Context //nolint:containedctx // they are the run's lifetime
	stop, abandon context.CancelCauseFunc
	run           *Run
}

func newExecution(runner *Runner, term *jobs.Term, task tasks.Claimed) *execution {
	e := &execution{runner: runner, term: term, task: task, skill: runner.catalog.find(task.Skill)}
	e.writes, e.abandon = context.WithCancelCause(term.Context)
	e.ctx, e.stop = context.WithCancelCause(e.writes)
	return e
}

func (e *execution) execute() {
	defer e.abandon(tasks.ErrRunOver)
	if e.skill.Idempotent {
		defer context.AfterFunc(e.runner.serving, e.abandonSoon)()
	}
	began := time.Now()
	_, err := postgres.Persist(e.ctx, func() (any, error) { return nil, e.prepare() })
	if err == nil {
		err = e.term.Await(e.ctx)
	}
	if err == nil {
		ctx, span := telemetry.Start(e.ctx, e.run.Trace, "run", trace.SpanKindConsumer)
		defer e.record(ctx, span, began)
		returned := make(chan error, 1)
		go guard(returned, func() error { return e.skill.Action.Run(ctx, e.run) })
		defer time.AfterFunc(workingPause, e.run.writer.Start).Stop()
		err = e.supervise(returned)
	}

	if !errors.Is(err, jobs.ErrFenced) {
		e.conclude(err, time.Since(began))
	}
	e.tellAction(err)
}

// record puts a run that has ended into the metrics, its trace and the log.
func (e *execution) record(ctx context.Context, span telemetry.Span, began time.Time) {
	outcome, took, failure := e.run.writer.Ending(), time.Since(began), ""
	telemetry.Runs.WithLabelValues(e.skill.ID, outcome).Observe(took.Seconds())
	if outcome == "failed" {
		failure = outcome
	}
	span.End(failure, attribute.String("postrider.task", e.run.TaskID), attribute.String("postrider.skill", e.skill.ID),
		attribute.Int("postrider.attempt", e.task.Attempt), attribute.String("postrider.outcome", outcome))
	slog.DebugContext(ctx, "run", "task", e.run.TaskID, "skill", e.skill.ID, "outcome", outcome, "took", took)
}

// abandonSoon keeps an outage from holding up a drain for a run that another
// worker can repeat. It is then recovered like a dead worker's.
func (e *execution) abandonSoon() { time.AfterFunc(grace, func() { e.abandon(jobs.ErrFenced) }) }

// prepare loads the run, and writes what comes before the action's output.
func (e *execution) prepare() error {
	log, head := e.runner.log, e.task.Head
	turn, err := log.TurnOf(e.ctx, e.task)
	if err != nil {
		return err
	}
	run, err := newRun(e.ctx, log, e.skill, head, turn)
	if err != nil {
		return err
	}
	run.term, run.BaseURL = e.term, cmp.Or(e.runner.catalog.BaseURL, run.BaseURL)
	switch {
	case head.Losses > 0 && !run.repeatable():
		return &Failure{Text: outcomeUnknown}
	case head.Losses >= maxLosses:
		return &Failure{Text: fmt.Sprintf("%d workers stopped while they ran the action", head.Losses)}
	}
	opening, err := e.opening(run)
	if err != nil {
		return err
	}
	run.limits, run.writer = e.runner.limits, log.NewWriter(e.writes, head, turn, e.skill.WaitTimeout, e.stop)
	run.emitted = head.LastSeq > head.RunSeq+1 && run.canResume()
	e.run = run
	if opening == nil {
		return nil
	}
	return run.write(tasks.Output{Events: opening, Later: true})
}

// opening is "working" or, if an earlier run left output that this one will
// make again, a snapshot without it.
func (e *execution) opening(run *Run) ([]wire.Event, error) {
	head := e.task.Head
	switch {
	case head.LastSeq == head.RunSeq:
		return []wire.Event{wire.StatusEvent(wire.Working, "")}, nil
	case head.LastSeq == head.RunSeq+1 || run.canResume():
		return nil, nil
	}
	last, err := e.runner.log.Read(e.ctx, eventlog.Range{Task: head.Key, After: head.LastSeq - 1, UpTo: head.LastSeq, Bytes: 1})
	if err != nil || len(last) == 1 && last[0].Kind == eventlog.Snapshot {
		return nil, err
	}
	task, err := run.before(e.ctx)
	return []wire.Event{{Task: task}}, err
}

// guard sends an action's error on, also if it panics or leaves its goroutine.
func guard(returned chan<- error, action func() error) {
	err := errors.New("the action left its goroutine")
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the action panicked: %v\n%s", cause, debug.Stack())
		}
		returned <- err
	}()
	err = action()
}

// supervise returns the action's error, or why the run was stopped.
func (e *execution) supervise(returned <-chan error) error {
	if e.skill.Timeout > 0 {
		defer time.AfterFunc(e.skill.Timeout, func() { e.stop(errTimedOut) }).Stop()
	}
	draining := e.runner.serving.Done()
	var recheck <-chan time.Time
	for e.ctx.Err() == nil {
		select {
		case err := <-returned:
			if e.ctx.Err() == nil {
				return err
			}
			return context.Cause(e.ctx)
		case <-draining:
			draining, recheck = nil, time.Tick(50*time.Millisecond)
		case <-recheck:
			if e.run.repeatable() {
				e.stop(errShutDown)
				e.abandonSoon()
			}
		case <-e.runner.aborted:
			e.stop(errShutDown)
		case <-e.ctx.Done():
		}
	}
	return context.Cause(e.ctx)
}

// conclude stores the end of the run, which its action may have done already.
func (e *execution) conclude(err error, took time.Duration) {
	run := e.run
	if run == nil {
		e.failUnwritten(err)
		return
	}
	if err == nil && !run.writer.Over() {
		err = run.complete()
	}
	if err != nil && !run.writer.Over() {
		err = run.finish(e.ending(err, took))
	}
	if run.writer.Over() {
		err = nil
	}
	if err = cmp.Or(run.writer.Flush(), err); errors.Is(err, jobs.ErrFenced) {
		e.stop(err)
	} else if err != nil {
		e.failUnwritten(err)
	}
}

// ending returns the change that ends a run that did not succeed.
func (e *execution) ending(err error, took time.Duration) tasks.Output {
	failure, explained := errors.AsType[*Failure](err)
	switch {
	case errors.Is(err, ErrDetached):
		if e.skill.Timeout == 0 {
			return tasks.Output{Phase: tasks.Detached}
		}
		return tasks.Output{Phase: tasks.Detached, Delay: max(e.skill.Timeout-took, time.Millisecond)}
	case errors.Is(err, errShutDown) && e.run.repeatable():
		return tasks.Output{Phase: tasks.Queued}
	case explained && (failure.Unstarted || failure.Passing && e.run.repeatable()):
		wait := min(destination.RetryDelay(e.task.Attempt, 0), maxRetryWait)
		if e.skill.Timeout == 0 || e.task.Age+took+wait < e.skill.Timeout {
			slog.Warn("an action failed, and will run again", "task", e.task.Key, "skill", e.skill.ID, "error", err)
			return tasks.Output{Phase: tasks.Queued, Delay: wait}
		}
	}
	return e.failure(err)
}

func (e *execution) failure(err error) tasks.Output {
	slog.Warn("a task failed", "task", e.task.Key, "skill", e.skill.ID, "error", err)
	text := "the action failed"
	if failure, explained := errors.AsType[*Failure](err); explained {
		text = statusText(failure.Text)
	} else if errors.Is(err, errTimedOut) {
		text = fmt.Sprintf("timed out: the action ran for more than %s", e.skill.Timeout)
	} else if errors.Is(err, errShutDown) {
		text = outcomeUnknown
	}
	return tasks.Output{Events: []wire.Event{wire.StatusEvent(wire.Failed, text)}}
}

// failUnwritten fails a task whose run has no working writer. It does not give
// up while the task is ours: a held task without a run looks never started.
func (e *execution) failUnwritten(cause error) {
	log, ctx := e.runner.log, e.writes
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		head, err := log.Head(ctx, e.task.Key)
		if errors.Is(err, tasks.ErrNotFound) || err == nil && head.Fence != e.task.Fence {
			return
		}
		if err == nil {
			writer := log.NewWriter(ctx, head, nil, 0, e.stop)
			if errors.Join(writer.Write(e.failure(cause)), writer.Flush()) == nil {
				return
			}
		}
	}
}

// tellAction passes on that the task has ended, if its action may still be at
// work elsewhere. What cannot be told now is left to a job, which River retries.
func (e *execution) tellAction(cause error) {
	canceler, wantsToKnow := e.skill.Action.(Canceler)
	_, resumes := e.skill.Action.(Resumer)
	_, failed := errors.AsType[*Failure](cause)
	// Once our task has failed, nobody reads what the one behind it goes on to do.
	gaveUp := errors.Is(cause, errTimedOut) || resumes && failed
	if !wantsToKnow || !gaveUp && e.ctx.Err() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	head, err := e.runner.log.Head(ctx, e.task.Key)
	if err == nil && (head.Fence != e.task.Fence+1 || head.State != wire.Canceled && (!gaveUp || head.State != wire.Failed)) {
		return
	}
	if err == nil && e.run != nil {
		told := make(chan error, 1)
		go guard(told, func() error { return canceler.Cancel(ctx, e.run) })
		select {
		case err = <-told:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err == nil {
			return
		}
	}
	if head != nil {
		err = e.runner.log.TellLater(context.Background(), head)
	}
	if err != nil {
		slog.Warn("could not tell an action that its task has ended", "task", e.task.Key, "error", err)
	}
}
