package tests

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

func TestARoomThatHasFallenSilentIsDeleted(t *testing.T) {
	t.Parallel()
	r := startRoom(t, "Silent")
	r.say("long ago", filePart("a.txt", "a"))
	invitation := r.invitation()
	watch, receiver := r.watch(rig.Object{"after": 0})
	awaitHeard(t, receiver, watch, "long ago")
	lively := rig.Object{"sessionId": r.use(r.owner, "create-session", rig.Object{"name": "Lively"}).Get("sessionId").String()}
	r.use(r.owner, "send-message", rig.With(lively, rig.Object{"text": "long ago"}), filePart("b.txt", "b"))
	r.cluster.Exec("INSERT INTO rooms (id, owner, name, capability) SELECT gen_random_uuid(), 'x', 'Never used', '' FROM generate_series(1, 20)")
	r.cluster.Exec("UPDATE rooms SET created_at = now() - interval '91 days'")
	r.cluster.Exec("UPDATE room_messages SET sent_at = now() - interval '91 days'")
	r.use(r.owner, "send-message", rig.With(lively, rig.Object{"text": "today"}))
	r.cluster.Exec("INSERT INTO rooms (id, owner, name, capability) SELECT gen_random_uuid(), 'x', 'New', '' FROM generate_series(1, 3000)")

	// A worker looks at the rooms when it starts.
	keeper := r.cluster.StartWorker()
	r.use(r.owner, "read-messages", nil)
	keeper.Terminate()
	wantEqual(t, "rooms that are kept for good", r.cluster.Count("rooms"), 3022)
	r.cluster.StartWorker("--room-retention=2160h")
	rig.Eventually(t, "the silent rooms are gone", func() bool { return r.cluster.Count("rooms WHERE name IN ('Silent', 'Never used')") == 0 })
	wantEqual(t, "rooms that are left", r.cluster.Count("rooms"), 3001)
	wantEqual(t, "the lively room", r.use(r.owner, "read-messages", lively).Get("messages.#.text").Raw, `["long ago","today"]`)

	receiver.AwaitLog(watch, strings.Fields("task working artifact failed"))
	wantFailure(t, r.owner.Task(watch), "the room was deleted")
	rig.Eventually(t, "the watch is forgotten", func() bool { return r.cluster.Count("room_watches") == 0 })
	for _, table := range []string{"room_members", "room_messages", "room_files"} {
		wantEqual(t, "rows in "+table, r.cluster.Count(table+" WHERE room = $1", r.id), 0)
	}
	wantEqual(t, "reading", r.try(r.owner, "read-messages", nil).Status, http.StatusNotFound)
	wantEqual(t, "joining", r.try(r.stranger(), "join-session", invitation).Status, http.StatusNotFound)
	wantEqual(t, "the link", r.visit(r.link, http.MethodGet, "", "").Status, http.StatusUnauthorized)
}

func TestRoomsOutliveATaskWhoseIDIsChosenAgain(t *testing.T) {
	t.Parallel()
	r := startRoom(t, "Standup", "--retention=2s")
	use := func(skill string, input rig.Object) gjson.Result {
		send := r.message(skill, input)
		send.TaskID = "daily-" + skill
		return r.owner.Send(send).Get("artifacts.0.parts.0.data")
	}
	use("create-session", rig.Object{"name": "Monday"})
	use("send-message", rig.Object{"text": "Monday"})
	rig.Eventually(t, "the tasks are gone", func() bool { return r.cluster.Count("tasks") == 0 })

	use("send-message", rig.Object{"text": "Tuesday"})
	wantEqual(t, "the messages", r.use(r.owner, "read-messages", nil).Get("messages.#.text").Raw, `["Monday","Tuesday"]`)
	created := use("create-session", rig.Object{"name": "Tuesday"})
	r.id = created.Get("sessionId").String()
	wantEqual(t, "the room that the new link opens", r.visit(created.Get("humanUrl").String(), http.MethodGet, "", "").Get("name").String(), "Tuesday")
}
