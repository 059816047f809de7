package actions

import (
	"strings"
	"testing"

	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

func TestAFirstMessageThatIsRefusedIsNotSilentlyDropped(t *testing.T) {
	limits := wire.Limits{IDBytes: 256, RequestBytes: 1 << 20, EventsPerTask: 100, TaskBytes: 1000}
	// Nothing here may be committed, so the log needs no database.
	o := &output{limits: limits, writer: tasks.NewLog(nil, nil, limits, 0, nil).NewWriter(t.Context(), &tasks.Head{}, nil, 0, nil)}
	if err := o.Emit(wire.Event{Message: wire.AgentMessage(strings.Repeat("x", 2000))}); err != nil {
		t.Fatal(err)
	}
	// The first stands for the one that follows replyPause, whose error nobody sees.
	for range 2 {
		if err := o.Flush(); err == nil {
			t.Fatal("the refusal was forgotten")
		}
	}
	if err := o.Emit(wire.ArtifactEvent(wire.TextPart("next"))); err == nil {
		t.Error("later output took the place of the refused message")
	}
}
