package remote

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/wire"
)

// The wait between two looks at an agent's task doubles from the first to the last.
const (
	firstPoll = 2 * time.Millisecond
	lastPoll  = time.Second
)

// relay copies one turn of an agent's task into ours.
type relay struct {
	*caller
	run  *actions.Run
	link link
	// message is the id under which the agent gets this turn's message.
	message string
	// replied is set when the agent has answered with a message and nothing more.
	replied bool
	// artifacts stands for those of the last whole task, while no update has followed.
	artifacts string
}

func (r *relay) delivered() bool { return r.link.Delivered == r.message }
func (r *relay) over() bool      { return r.replied || r.run.Over() }

// readAnswer relays the answer to a send. It calls answered once the link is stored.
func (r *relay) readAnswer(ctx context.Context, events iter.Seq2[wire.Event, error], answered func()) error {
	var last wire.Event
	for event, err := range events {
		if err != nil {
			return err
		}
		opening := !r.delivered()
		if task, context := idsOf(event); opening && event.Message == nil {
			if r.link.Task = cmp.Or(r.link.Task, task); r.link.Task == "" {
				return garbage(agent, wire.Invalid("its first item", "must be a message, or name a task"))
			}
			r.link.Context, r.link.Delivered = cmp.Or(context, r.link.Context), r.message
			// Stored apart from the item, so that the task can be canceled if that is refused.
			if err := r.emit(true); err != nil {
				return err
			}
			answered()
		}
		r.replied = opening && event.Message != nil
		if err := r.take(ctx, event, r.streaming); err != nil || r.over() {
			return err
		}
		last = event
	}
	if !r.delivered() {
		return errNoAnswer
	}
	if r.streaming && last.Task != nil && last.Task.Status.State.Interrupted() {
		r.link.Status = statusMark{} // the agent has ended its turn, so the old question stands
		return r.take(ctx, last, true)
	}
	r.replied = last.Message != nil
	return nil
}

// follow relays a task that the agent has already, to the end of the turn.
func (r *relay) follow(ctx context.Context) error {
	for wait := firstPoll; ; wait = min(2*wait, lastPoll) {
		if r.streaming {
			if err := r.rejoin(ctx); err != nil || r.over() {
				return err
			}
		}
		task, err := r.get(ctx)
		if err != nil {
			return err
		}
		if err := r.take(ctx, wire.Event{Task: task}, false); err != nil || r.over() {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (r *relay) get(ctx context.Context) (*wire.Task, error) {
	return r.task(ctx, getTask, params{ID: r.link.Task, HistoryLength: new(0)})
}

// wentOnTo returns the state for which the agent has left auth-required without a
// follow-up, as A2A allows one that gets its credential out of band; or else "".
func (r *relay) wentOnTo(ctx context.Context) wire.State {
	if r.link.Status.State != string(wire.AuthRequired) {
		return ""
	}
	if task, err := r.get(ctx); err == nil && task.Status.State != wire.AuthRequired {
		return task.Status.State
	}
	return ""
}

// rejoin relays a subscription. Whatever is wrong with that, a get comes next.
func (r *relay) rejoin(ctx context.Context) error {
	opening := true
	for event, err := range r.call(ctx, subscribe, params{ID: r.link.Task}) {
		if err != nil {
			break
		}
		if opening && event.Task == nil {
			r.streaming = false // without the task so far, nothing says which chunks were missed
			break
		}
		opening = false
		if update := event.StatusUpdate; update != nil && update.Status.State.Settled() {
			// Not every agent joins its stream to that first task without a gap or an overlap.
			if task, err := r.get(ctx); err == nil {
				if err := r.takeArtifacts(ctx, task); err != nil {
					return err
				}
			}
		}
		if err := r.take(ctx, event, true); err != nil || r.over() {
			return err
		}
	}
	return nil
}

// take emits what is new in one of the agent's items.
func (r *relay) take(ctx context.Context, event wire.Event, streamed bool) error {
	status := event.Status()
	if event.Task != nil {
		// After a follow-up, the agent's task may still show the question that it answers.
		old := r.link.Status.matches(*status) && (streamed || !isAnonymousQuestion(*status))
		err := r.takeArtifacts(ctx, event.Task)
		if event.Task.Artifacts = nil; err != nil || old {
			return err
		}
	}
	if update := event.ArtifactUpdate; update != nil {
		if r.artifacts = ""; update.Append && len(update.Artifact.Parts) == 0 {
			return nil // some agents close an artifact with an empty chunk
		}
	}
	if status == nil {
		return r.emit(false, event)
	}
	r.link.Status = markOf(*status)
	if message := status.Message; message != nil {
		message.ReferenceTaskIDs = nil // they are the agent's ids
		if message.Role == wire.RoleUser || len(message.Parts) == 0 {
			status.Message = nil
		}
	}
	if event.Task == nil {
		return r.emit(true, event)
	}
	changes, err := r.run.Changes(ctx, event.Task)
	if err != nil || len(changes) == 0 {
		return err
	}
	return r.emit(true, changes...)
}

// takeArtifacts emits what our task lacks of the artifacts of the agent's.
func (r *relay) takeArtifacts(ctx context.Context, task *wire.Task) error {
	for i := range task.Artifacts {
		task.Artifacts[i].ArtifactID = cmp.Or(task.Artifacts[i].ArtifactID, fmt.Sprint("artifact-", i))
	}
	artifacts := slices.DeleteFunc(task.Artifacts, func(a wire.Artifact) bool { return len(a.Parts) == 0 })
	digest := digestOf(artifacts)
	if digest == r.artifacts {
		return nil
	}
	r.artifacts = digest
	changes, err := r.run.Changes(ctx, &wire.Task{Artifacts: artifacts, Status: wire.Status{State: wire.Working}})
	if err != nil {
		return err
	}
	for _, change := range changes {
		change.ArtifactUpdate.LastChunk = task.Status.State.Terminal()
	}
	return r.emit(false, changes...)
}

func (r *relay) emit(withLink bool, events ...wire.Event) (err error) {
	var checkpoint []byte
	if withLink {
		if checkpoint, err = wire.Encode(r.link); err != nil {
			return err
		}
	}
	return r.run.EmitWith(checkpoint, events...)
}

func idsOf(event wire.Event) (task, context string) {
	switch {
	case event.Task != nil:
		return event.Task.ID, event.Task.ContextID
	case event.StatusUpdate != nil:
		return event.StatusUpdate.TaskID, event.StatusUpdate.ContextID
	case event.ArtifactUpdate != nil:
		return event.ArtifactUpdate.TaskID, event.ArtifactUpdate.ContextID
	}
	return "", ""
}

// statusMark is enough of a status to know it again.
type statusMark struct {
	State   string `json:"state"`
	At      int64  `json:"at"`
	Message string `json:"message,omitzero"`
}

func markOf(status wire.Status) statusMark {
	mark := statusMark{State: string(status.State), At: status.Timestamp.UnixMilli()}
	if status.Message != nil {
		mark.Message = digestOf([]any{status.Message.MessageID, len(status.Message.Parts), textsOf(status.Message)})
	}
	return mark
}

// matches allows for agents that move a status's message to the history once it is answered.
func (m statusMark) matches(status wire.Status) bool {
	other := markOf(status)
	return m.State != "" && other.State == m.State && other.At == m.At && (other.Message == "" || other.Message == m.Message)
}

// isAnonymousQuestion is true of a wait for the client that could not be told from the next one.
func isAnonymousQuestion(status wire.Status) bool {
	return status.State.Interrupted() && status.Message == nil && status.Timestamp.IsZero()
}

// textsOf leaves out data, whose keys an agent may order anew each time.
func textsOf(message *wire.Message) (texts []*string) {
	for _, part := range message.Parts {
		texts = append(texts, part.Text)
	}
	return texts
}

func digestOf(value any) string {
	encoded, _ := wire.Encode(value) // it was decoded from JSON
	return wire.DeriveKey(string(encoded)).String()
}
