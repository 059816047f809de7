package actions

import (
	"context"
	"time"

	"github.com/postrider/postrider/wire"
)

// The ids of the built-in skills.
const (
	HealthID = "cap:aip:server:health"
	EchoID   = "echo"
)

// answer is an action whose whole output is one artifact. That and the end of
// the task are one change, so no crash can come between them.
type answer func(*Run) []wire.Part

func (a answer) Run(_ context.Context, run *Run) error {
	return run.Emit(wire.ArtifactEvent(a(run)...), wire.StatusEvent(wire.Completed, ""))
}

// Health returns the skill that proves that queue and workers work.
func Health(name string) *Skill {
	return builtIn(HealthID, "Health", "Answers through the queue and a worker, to show that both work.",
		func(*Run) []wire.Part { return []wire.Part{wire.TextPart(name + " is healthy")} })
}

// Echo returns the skill that answers with the message's own parts.
func Echo() *Skill {
	return builtIn(EchoID, "Echo", "Returns the message's parts as one artifact.",
		func(run *Run) []wire.Part { return run.Message.Parts })
}

func builtIn(id, name, description string, action answer) *Skill {
	return &Skill{ID: id, Name: name, Description: description, Tags: []string{"built-in"}, Timeout: time.Minute, Idempotent: true, Public: true, Action: action}
}
