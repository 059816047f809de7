// Package eventlog reads tasks' logs, for every view of them: replies, streams
// and callbacks. Package tasks writes them.
package eventlog

import (
	"fmt"

	"github.com/postrider/postrider/wire"
)

// Kind is what an event is, known without decoding it. The numbers are stored.
type Kind int16

// The kinds of event.
const (
	// Snapshot is a whole task, which replaces what came before.
	Snapshot Kind = 1
	Status   Kind = 2
	Artifact Kind = 3
	// FollowUp is a status whose message, from the client, starts a new turn.
	FollowUp Kind = 4
	// Reply is a final status whose message was its run's only output.
	Reply Kind = 5
)

// Event is one entry of a log.
type Event struct {
	// Seq is the event's number, which it gets when it is committed.
	Seq  int
	Kind Kind
	// State is empty unless the event sets a status.
	State wire.State
	// Body is the encoded wire.Event. It is shared, and never changes.
	Body []byte
	// Request is what came with a client's message, for the action alone.
	Request []byte
}

// Encode makes an entry of an event. It is encoded this once.
func Encode(event wire.Event) (Event, error) {
	body, err := wire.Encode(event)
	if err != nil {
		return Event{}, fmt.Errorf("encode an event: %w", err)
	}
	switch {
	case event.Task != nil:
		return Event{Kind: Snapshot, State: event.Task.Status.State, Body: body}, nil
	case event.StatusUpdate != nil:
		return Event{Kind: Status, State: event.StatusUpdate.Status.State, Body: body}, nil
	default:
		return Event{Kind: Artifact, Body: body}, nil
	}
}

// Decode returns a copy of the event that the caller may change.
func (e Event) Decode() (wire.Event, error) {
	var event wire.Event
	if err := wire.Decode(e.Body, &event); err != nil {
		// Not wrapped: this is no refusal to show to a caller.
		return event, fmt.Errorf("stored event %d is damaged: %s", e.Seq, err.Error())
	}
	return event, nil
}

// FoldInto applies events to fold.
func FoldInto(fold *wire.Fold, events []Event) error {
	for _, stored := range events {
		event, err := stored.Decode()
		if err != nil {
			return err
		}
		fold.Apply(event)
	}
	return nil
}

// Bytes is the stored size of events.
func Bytes(events []Event) (total int) {
	for _, event := range events {
		total += len(event.Body) + len(event.Request)
	}
	return total
}
