package tasks

import (
	"maps"

	"github.com/postrider/postrider/wire"
)

// Normalise checks an action's output and puts it, in place, in the form of
// the log: a message becomes a working status, a task never goes back to
// submitted, and nothing follows the end of the turn.
func Normalise(limits wire.Limits, events []wire.Event) ([]wire.Event, error) {
	for i, event := range events {
		if err := limits.CheckOutput(event); err != nil {
			return nil, err
		}
		if event.Message != nil {
			events[i] = wire.Event{StatusUpdate: &wire.StatusUpdate{Status: wire.Status{State: wire.Working, Message: event.Message}}}
		}
		if update := event.StatusUpdate; update != nil {
			update.Metadata = WithoutOwnKeys(update.Metadata)
		}
		switch status := events[i].Status(); {
		case status == nil:
		case status.State == wire.Submitted:
			status.State = wire.Working
		case status.State.Settled() && i < len(events)-1:
			return nil, wire.Errorf(wire.InvalidParams, "nothing may follow the state %s", status.State)
		}
	}
	return events, nil
}

// WithoutOwnKeys returns an action's metadata for a task without the keys that
// only the server writes. An action that echoes a sender's metadata would
// otherwise replace the task's skill and id, or the record of its approval.
func WithoutOwnKeys(metadata wire.Metadata) wire.Metadata {
	kept := maps.Clone(metadata)
	delete(kept, "aip")
	delete(kept, "postrider")
	if len(kept) == 0 {
		return nil
	}
	return kept
}
