package actions

import (
	"errors"
	"sync"
	"time"

	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

// replyPause is how long a run's first message waits to see whether it is the
// only output. A later end still makes it the reply, but it is then also in
// the history, as the progress that it seemed to be.
const replyPause = 100 * time.Millisecond

// output turns what an action emits into changes of its task.
type output struct {
	writer *tasks.Writer
	limits wire.Limits

	mu         sync.Mutex
	checkpoint []byte
	emitted    bool
	// reply is the run's only output so far, if that is a message.
	reply *wire.Message
	held  bool
}

// Emit adds status updates, artifact updates and messages to the task, all or
// none, and takes ownership of them. Their task and context ids are set for
// them. It returns before they are committed; an action should return any error.
func (o *output) Emit(events ...wire.Event) error { return o.EmitWith(nil, events...) }

// EmitWith is Emit that also stores a checkpoint, in the same commit.
func (o *output) EmitWith(checkpoint []byte, events ...wire.Event) error {
	if o.writer == nil {
		return tasks.ErrRunOver
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.emitted && len(events) > 0 && justWorking(events[0]) {
		events = events[1:] // the task has said so already
	}
	first := !o.emitted && len(events) == 1 && events[0].Message != nil
	events, err := tasks.Normalise(o.limits, events)
	if err != nil {
		return &Failure{Text: "the action's output is not valid: " + err.Error()}
	}
	if checkpoint != nil {
		o.checkpoint = checkpoint
	}
	switch {
	case first:
		o.emitted, o.reply, o.held = true, events[0].StatusUpdate.Status.Message, true
		time.AfterFunc(replyPause, func() { _ = o.Flush() }) // a failure comes again at the end
		events = nil
	case len(events) > 0:
		events = append(o.release(), events...)
		o.emitted, o.reply = true, nil
	}
	if len(events) == 0 && checkpoint == nil {
		return nil
	}
	return o.write(tasks.Output{Events: events, Checkpoint: checkpoint})
}

// Over reports whether an emitted state has ended the turn.
func (o *output) Over() bool { return o.writer == nil || o.writer.Over() }

// Checkpoint is the last one stored for the task, by this run or an earlier one.
func (o *output) Checkpoint() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.checkpoint
}

// Flush returns once all that was emitted is committed.
func (o *output) Flush() error {
	if o.writer == nil {
		return tasks.ErrRunOver
	}
	o.mu.Lock()
	var err error
	if held := o.release(); held != nil {
		err = o.write(tasks.Output{Events: held})
		o.held = err != nil // so that later output meets the same refusal
	}
	o.mu.Unlock()
	return errors.Join(err, o.writer.Flush())
}

// complete ends a run whose action returned without an error.
func (o *output) complete() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	done := wire.StatusEvent(wire.Completed, "")
	done.StatusUpdate.Status.Message, o.held = o.reply, false
	return o.write(tasks.Output{Events: []wire.Event{done}, Reply: o.reply != nil})
}

// finish ends the run in any other way. No limit keeps it from ending.
func (o *output) finish(last tasks.Output) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if held := o.release(); held != nil {
		_ = o.write(tasks.Output{Events: held, Later: true})
	}
	return o.writer.Write(last)
}

// release returns the held message as progress.
func (o *output) release() []wire.Event {
	if !o.held {
		return nil
	}
	o.held = false
	return []wire.Event{{StatusUpdate: &wire.StatusUpdate{Status: wire.Status{State: wire.Working, Message: o.reply}}}}
}

func (o *output) write(change tasks.Output) error {
	err := o.writer.Write(change)
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return &Failure{Text: "the action's output was refused: " + refusal.Message}
	}
	return err
}

func justWorking(event wire.Event) bool {
	update := event.StatusUpdate
	return update != nil && update.Status.Message == nil && len(update.Metadata) == 0 &&
		(update.Status.State == wire.Working || update.Status.State == wire.Submitted)
}
