package tasks

import "github.com/postrider/postrider/wire"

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
