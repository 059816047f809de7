package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// watch starts a watch of the owner's that reports to a new receiver.
func (r *testRoom) watch(input rig.Object) (string, *rig.Receiver) {
	r.t.Helper()
	receiver, send := r.cluster.NewReceiverFor(r.principal), r.message("watch-session", input)
	send.Push = receiver.Config()
	return r.owner.Start(send), receiver
}

// awaitHeard waits for a message with the last of the texts, and wants exactly those, in order.
func awaitHeard(t *testing.T, receiver *rig.Receiver, watch string, want ...string) {
	t.Helper()
	var heard []string
	rig.Eventually(t, "the webhook has heard "+want[len(want)-1], func() bool {
		heard = nil
		for _, callback := range receiver.Of(watch).Firsts() {
			if callback.Kind == "artifact" {
				heard = append(heard, callback.Get("artifactUpdate.artifact.parts.0.data.text").String())
			}
		}
		return slices.Contains(heard, want[len(want)-1])
	})
	if !slices.Equal(heard, want) {
		t.Errorf("the webhook heard %q, want %q", heard, want)
	}
}

func TestRoomWatches(t *testing.T) {
	t.Parallel()
	r := startRoom(t, "Watched")
	r.say("before")
	fromNow, receiver := r.watch(nil)
	r.say("agent", filePart("a.txt", "a"))
	r.postAsPerson("person")
	fromStart, replayed := r.watch(rig.Object{"after": 0})
	awaitHeard(t, receiver, fromNow, "agent", "person")
	awaitHeard(t, replayed, fromStart, "before", "agent", "person")
	wantEqual(t, "watches with no worker and no deadline",
		r.cluster.Count("tasks WHERE skill = 'watch-session' AND holder IS NULL AND deadline IS NULL AND due_at IS NULL"), 2)
	task := r.owner.Task(fromNow)
	wantState(t, task, rig.Working)
	wantEqual(t, "artifacts", task.Get("artifacts.#.artifactId").Raw, `["message-2","message-3"]`)

	for range 3 {
		r.watch(nil)
	}
	rig.Eventually(t, "there are five watches", func() bool { return r.cluster.Count("room_watches") == 5 })
	sixth, _ := r.watch(nil)
	r.owner.AwaitState(sixth, rig.Rejected)

	r.owner.Cancel(fromNow).Result()
	another, heard := r.watch(nil)
	r.say("after")
	awaitHeard(t, heard, another, "after")
	receiver.AwaitLog(fromNow, strings.Fields("task working artifact artifact canceled"))
	rig.Eventually(t, "the canceled watch is forgotten", func() bool { return r.cluster.Count("room_watches WHERE task = $1", fromNow) == 0 })
}

func TestARoomWatchSurvivesAWorkerKill(t *testing.T) {
	t.Parallel()
	r := startRoom(t, "Crash", rig.ShortLease)
	watch, receiver := r.watch(nil)
	r.say("1")
	awaitHeard(t, receiver, watch, "1")
	rig.Eventually(t, "the cursor has moved", func() bool { return r.cluster.Count("room_watches WHERE fed = 1") == 1 })

	// The worker dies at the worst moment: message 2 is in the task and on its
	// way to the webhook, and the watch's cursor does not say so.
	r.cluster.Exec("ALTER TABLE room_watches ADD CONSTRAINT stuck CHECK (fed = 1)")
	release := receiver.Hold(func(rig.Callback) bool { return true })
	r.postAsPerson("2")
	awaitHeard(t, receiver, watch, "1", "2")
	r.worker.Kill()
	release()
	r.cluster.Exec("ALTER TABLE room_watches DROP CONSTRAINT stuck")

	// With no worker, people still post, and a new watch misses nothing.
	late, lateReceiver := r.watch(nil)
	want := []string{"1", "2"}
	for i := 3; i <= 12; i++ {
		want = append(want, fmt.Sprint(i))
		r.postAsPerson(fmt.Sprint(i))
	}
	r.cluster.StartWorker()
	r.cluster.StartWorker()
	awaitHeard(t, receiver, watch, want...)
	awaitHeard(t, lateReceiver, late, want[2:]...)
	r.owner.Cancel(watch).Result()
	kinds := slices.Concat([]string{"task", "working"}, slices.Repeat([]string{"artifact"}, len(want)), []string{"canceled"})
	wantEqual(t, "repeated callbacks", receiver.AwaitLog(watch, kinds), 1)
}

func TestAFullRoomWatchSaysWhereToGoOn(t *testing.T) {
	t.Parallel()
	r := startRoom(t, "Full", "--max-task-events=5")
	watch, receiver := r.watch(nil)
	for _, text := range []string{"1", "2", "3"} {
		r.say(text)
	}
	receiver.AwaitLog(watch, strings.Fields("task working artifact artifact failed"))
	if text := r.owner.Task(watch).Get("status.message.parts.0.text").String(); !strings.HasSuffix(text, `"after": 2`) {
		t.Errorf("the watch ended with %q", text)
	}

	// A watch that is owed more than it can hold gets what fits.
	r.say("4")
	r.say("5")
	behind, replayed := r.watch(rig.Object{"after": 1})
	replayed.AwaitLog(behind, strings.Fields("task working artifact artifact failed"))
	awaitHeard(t, replayed, behind, "2", "3")
	if text := r.owner.Task(behind).Get("status.message.parts.0.text").String(); !strings.HasSuffix(text, `"after": 3`) {
		t.Errorf("the watch that was behind ended with %q", text)
	}
}
