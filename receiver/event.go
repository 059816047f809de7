package receiver

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/postrider/postrider/wire"
	"github.com/postrider/postrider/wire/v03"
)

// Event is a verified callback. All that it holds was signed.
type Event struct {
	// ID is the webhook-id. It is the same on each attempt, and new after a replay.
	ID string `json:"id"`
	// Number is the event's place in its task's log, from 1. It is 0 for a ping.
	Number int `json:"number"`
	// Ping marks a test callback: a Message that belongs to no task.
	Ping bool `json:"ping,omitzero"`
	// Omitted marks the stand-in for an event that was too large. It holds only
	// the task's state at that point; GetTask has the rest.
	Omitted bool `json:"omitted,omitzero"`
	// Event has exactly one field set. For a config made through A2A 0.3 that is
	// always Task, converted to its 1.0 form.
	wire.Event `json:"event"`
	// Body is the request's body, as it came.
	Body []byte `json:"-"`
}

// TaskID returns the id of the event's task, or "" for a ping.
func (e Event) TaskID() string {
	switch {
	case e.Task != nil:
		return e.Task.ID
	case e.StatusUpdate != nil:
		return e.StatusUpdate.TaskID
	case e.ArtifactUpdate != nil:
		return e.ArtifactUpdate.TaskID
	case e.Message != nil:
		return e.Message.TaskID
	}
	return ""
}

// parseEvent takes the order from the webhook-id, since Postrider-Sequence is
// not signed. The prefix stands for one config, until that is replayed.
func parseEvent(header http.Header, body []byte) (event Event, prefix string, err error) {
	event = Event{ID: header.Get(standardwebhooks.HeaderWebhookID), Body: body}
	prefix, number, _ := strings.Cut(event.ID, "_")
	if event.Number, err = strconv.Atoi(number); err != nil || event.Number < 0 {
		return event, "", errors.New("the webhook-id does not end in an event number")
	}
	if err = wire.Decode(body, &event.Event); err == nil && event.Event == (wire.Event{}) {
		event.Event, _, err = v03.DecodeEvent(body)
	}
	if err != nil {
		return event, "", fmt.Errorf("the body is not an A2A event: %w", err)
	}
	event.Ping = event.Number == 0
	event.Omitted = event.StatusUpdate != nil && saysOmitted(event.StatusUpdate.Metadata) ||
		event.Task != nil && saysOmitted(event.Task.Metadata)
	return event, prefix, nil
}

func saysOmitted(metadata wire.Metadata) bool {
	var ours struct {
		Omitted bool `json:"omitted"`
	}
	value := metadata["postrider"]
	return value != nil && wire.Decode(value, &ours) == nil && ours.Omitted
}
