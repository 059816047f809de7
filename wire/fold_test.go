package wire_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/postrider/postrider/wire"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, may choose another
	os.Exit(m.Run())
}

// recode passes from through JSON, so that the result shares nothing with it.
func recode[To any](t rapid.TB, from any) (to To) {
	t.Helper()
	body, err := wire.Encode(from)
	if err == nil {
		err = wire.Decode(body, &to)
	}
	if err != nil {
		t.Fatalf("recode %s: %v", body, err)
	}
	return to
}

// drawEvent makes the next event of a log, and notes in started which artifacts exist.
func drawEvent(t *rapid.T, n int, started map[string]bool) wire.Event {
	text := fmt.Sprint("text ", n)
	var metadata wire.Metadata
	for _, key := range rapid.SliceOfN(rapid.SampledFrom([]string{"x", "y", "z"}), 0, 2).Draw(t, "keys") {
		if metadata == nil {
			metadata = wire.Metadata{}
		}
		metadata[key] = jsontext.Value(fmt.Sprint(n))
	}
	id := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "artifact")
	artifact := wire.Artifact{ArtifactID: id, Name: text, Parts: []wire.Part{wire.TextPart(text)}, Metadata: metadata}
	switch kind := rapid.SampledFrom([]string{"artifact", "artifact", "artifact", "status", "status", "task"}).Draw(t, "kind"); {
	case n == 0 || kind == "task":
		clear(started)
		task := &wire.Task{Status: wire.Status{State: wire.Submitted}, Metadata: metadata}
		if started[id] = rapid.Bool().Draw(t, "with artifact"); started[id] {
			task.Artifacts = []wire.Artifact{artifact}
		}
		return wire.Event{Task: task}
	case kind == "status":
		state := rapid.SampledFrom([]wire.State{wire.Working, wire.InputRequired, wire.AuthRequired}).Draw(t, "state")
		event := wire.StatusEvent(state, rapid.SampledFrom([]string{"", text}).Draw(t, "text"))
		event.StatusUpdate.Metadata = metadata
		return event
	default:
		appends := started[id] && rapid.Bool().Draw(t, "append")
		started[id] = true
		return wire.Event{ArtifactUpdate: &wire.ArtifactUpdate{Artifact: artifact, Append: appends}}
	}
}

func TestFoldAgreesWithTheSDK(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var fold wire.Fold
		oracle, started := &a2a.Task{ID: "task", ContextID: "context"}, map[string]bool{}
		for n := range rapid.IntRange(1, 30).Draw(t, "events") {
			event := drawEvent(t, n, started)
			event.Address("task", "context")
			var err error
			if oracle, err = a2aevent.ApplyUpdate(oracle, recode[a2a.StreamResponse](t, event).Event); err != nil {
				t.Fatal(err)
			}
			fold.Apply(recode[wire.Event](t, event))
			if got, want := recode[any](t, fold.Task), recode[any](t, oracle); !reflect.DeepEqual(got, want) {
				t.Fatalf("after event %d:\n got %v\nwant %v", n, got, want)
			}
		}
	})
}

// The SDK refuses this, so the property above cannot cover it.
func TestFoldStartsAnArtifactThatIsAppendedTo(t *testing.T) {
	t.Parallel()
	var fold wire.Fold
	for range 2 {
		fold.Apply(wire.Event{ArtifactUpdate: &wire.ArtifactUpdate{Append: true, Artifact: wire.Artifact{ArtifactID: "a", Parts: []wire.Part{wire.TextPart("x")}}}})
	}
	if got := fold.Task.Artifacts; len(got) != 1 || len(got[0].Parts) != 2 {
		t.Errorf("got %+v, want one artifact of two parts", got)
	}
}
