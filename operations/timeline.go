package operations

import (
	"context"
	"math"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/rooms"
	"github.com/postrider/postrider/wire"
)

var (
	eventsSQL   = postgres.Named(taskQueries, "events")
	attemptsSQL = postgres.Named(taskQueries, "attempts")
)

const (
	// EventsAtOnce is how many events a timeline holds.
	EventsAtOnce = 100
	// AttemptsShown is how many attempts an event has for each config: the last ones.
	AttemptsShown = 3
	// ShownBytes is how much of a larger payload is shown, so that none makes a slow page.
	ShownBytes   = 16 << 10
	followPeriod = 200 * time.Millisecond
)

var kinds = map[eventlog.Kind]string{
	eventlog.Snapshot: "task", eventlog.Status: "status", eventlog.Artifact: "artifact", eventlog.FollowUp: "follow-up", eventlog.Reply: "reply",
}

// Timeline is a task, its push configs, and part of its log.
type Timeline struct {
	Task    Task       `json:"task"`
	Configs []Delivery `json:"configs"`
	Events  []Event    `json:"events"`
	// Next is the after that gives the events that follow, or 0 if none do.
	Next int `json:"next_after,omitzero"`
}

// Event is one entry of a log.
type Event struct {
	Number int       `json:"number"`
	At     time.Time `json:"at"`
	// Kind is task, status, artifact, follow-up or reply.
	Kind  string `json:"kind"`
	State State  `json:"state,omitzero"`
	// Text is the event's first text part, if it has one.
	Text  string `json:"text,omitzero"`
	Bytes int    `json:"bytes"`
	// Body is the event as it is sent. A large one has only Excerpt, its start.
	Body     jsontext.Value `json:"body,omitzero"`
	Excerpt  string         `json:"excerpt,omitzero"`
	Attempts []Attempt      `json:"attempts,omitzero"`
}

// Attempt is one request to a receiver, with the start of a refusal's body.
type Attempt struct {
	callbacks.Attempt
	ReplyText string `json:"reply,omitzero"`
}

// Timeline returns a task with its first events past number after.
func (o *Operator) Timeline(ctx context.Context, key uuid.UUID, after int) (*Timeline, error) {
	task, err := o.Task(ctx, key)
	if err != nil {
		return nil, err
	}
	configs, err := o.configs.Deliveries(ctx, key)
	if err != nil {
		return nil, err
	}
	events, err := o.events(ctx, key, after)
	if err != nil {
		return nil, err
	}
	timeline, last := &Timeline{Task: *task, Configs: postgres.Column(configs, newDelivery), Events: events}, after+len(events)
	if last < task.Events {
		timeline.Next = last
	}
	attempts, err := postgres.Rows[callbacks.Attempt](ctx, o.db, attemptsSQL, key, after+1, last, AttemptsShown)
	for _, attempt := range attempts {
		event := &events[attempt.Event-after-1] // A log has no gaps.
		shown := Attempt{Attempt: attempt, ReplyText: maskText(attempt.Reply)}
		shown.Cause, shown.Reply = maskText([]byte(attempt.Cause)), nil
		event.Attempts = append(event.Attempts, shown)
	}
	return timeline, err
}

// Follow gives each the events past number after, without attempts, as they
// come. It returns once the task has ended, or each fails, or ctx ends.
func (o *Operator) Follow(ctx context.Context, key uuid.UUID, after int, each func(Event) error) error {
	for {
		task, err := o.Task(ctx, key)
		if err != nil || task.State.Terminal() && after >= task.Events {
			return err
		}
		events, err := o.events(ctx, key, after)
		if err != nil {
			return err
		}
		for _, event := range events {
			if err := each(event); err != nil {
				return err
			}
		}
		if after += len(events); len(events) == 0 {
			select {
			case <-time.After(followPeriod):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
}

type storedEvent struct {
	Seq   int
	At    time.Time
	Kind  eventlog.Kind
	State State
	Bytes int
	Start []byte
}

func (o *Operator) events(ctx context.Context, key uuid.UUID, after int) ([]Event, error) {
	if after < 0 || after >= math.MaxInt32 {
		return nil, wire.Invalid("after", "must be an event's number, or 0")
	}
	stored, err := postgres.Rows[storedEvent](ctx, o.db, eventsSQL, key, after, ShownBytes, EventsAtOnce)
	return postgres.Column(stored, func(s storedEvent) Event {
		event := Event{Number: s.Seq, At: s.At, Kind: kinds[s.Kind], State: s.State, Bytes: s.Bytes}
		if s.Bytes > len(s.Start) {
			event.Excerpt = maskText(s.Start)
		} else {
			event.Body = rooms.Mask(s.Start)
			event.Text = firstText(event.Body)
		}
		return event
	}), err
}

func firstText(body []byte) string {
	var event wire.Event
	var parts []wire.Part
	switch err := wire.Decode(body, &event); {
	case err != nil: // The body is shown all the same.
	case event.ArtifactUpdate != nil:
		parts = event.ArtifactUpdate.Artifact.Parts
	case event.Status() != nil && event.Status().Message != nil:
		parts = event.Status().Message.Parts
	case event.Task != nil && len(event.Task.History) > 0:
		parts = event.Task.History[0].Parts
	}
	for _, part := range parts {
		if part.Text != nil {
			return *part.Text
		}
	}
	return ""
}
