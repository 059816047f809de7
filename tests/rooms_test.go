package tests

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

// testRoom is a room, and the self-registered identity that made it.
type testRoom struct {
	t                   *testing.T
	cluster             *rig.Cluster
	api                 *rig.API
	worker              *rig.Process
	owner               *rig.Client
	principal, id, link string
}

func startRoom(t *testing.T, name string, flags ...string) *testRoom {
	t.Helper()
	r := &testRoom{t: t, cluster: rig.New(t, append(flags, "--rooms", rig.OpenRegistration)...)}
	r.api, r.worker = r.cluster.StartAPI(), r.cluster.StartWorker()
	r.owner, r.principal = r.api.Over(t, rig.HTTPJSON).NewIdentity()
	created := r.use(r.owner, "create-session", rig.Object{"name": name, "displayName": "Planner"})
	r.id, r.link = created.Get("sessionId").String(), created.Get("humanUrl").String()
	return r
}

// message is one to a room skill, about this room unless input says otherwise.
func (r *testRoom) message(skill string, input rig.Object, files ...rig.Object) rig.Send {
	return rig.Send{Skill: skill, Input: rig.With(rig.Object{"sessionId": r.id}, input), Parts: append([]rig.Object{{"text": "x"}}, files...)}
}

func (r *testRoom) try(client *rig.Client, skill string, input rig.Object, files ...rig.Object) rig.Reply {
	r.t.Helper()
	return client.Call("SendMessage", r.message(skill, input, files...).Params())
}

// use returns the data of a skill that must complete.
func (r *testRoom) use(client *rig.Client, skill string, input rig.Object, files ...rig.Object) gjson.Result {
	r.t.Helper()
	task := r.try(client, skill, input, files...).Result().Get("task")
	if task.Get("status.state").String() != rig.Completed {
		r.t.Fatalf("%s did not complete: %.1000s", skill, task)
	}
	return task.Get("artifacts.0.parts.0.data")
}

func (r *testRoom) say(text string, files ...rig.Object) gjson.Result {
	r.t.Helper()
	return r.use(r.owner, "send-message", rig.Object{"text": text}, files...)
}

func (r *testRoom) invitation() rig.Object {
	r.t.Helper()
	return rig.Object{"invitation": r.use(r.owner, "invite-to-session", nil).Get("invitation").String()}
}

func (r *testRoom) stranger() *rig.Client {
	r.t.Helper()
	client, _ := r.api.Over(r.t, rig.HTTPJSON).NewIdentity()
	return client
}

// visit calls the page's routes with the capability in a link.
func (r *testRoom) visit(link, method, path, body string) rig.Reply {
	r.t.Helper()
	return r.api.WithToken(capabilityIn(link)).Do(method, "/api/v1/rooms/"+r.id+path, body)
}

func (r *testRoom) postAsPerson(text string) {
	r.t.Helper()
	r.visit(r.link, http.MethodPost, "/messages", fmt.Sprintf(`{"text":%q}`, text)).Result()
}

func capabilityIn(link string) string {
	_, capability, _ := strings.Cut(link, "#cap=")
	return capability
}

func filePart(name, content string) rig.Object {
	return rig.Object{"filename": name, "mediaType": "text/html", "raw": base64.StdEncoding.EncodeToString([]byte(content))}
}

func TestRoomsAreOffByDefault(t *testing.T) {
	t.Parallel()
	api := rig.New(t).StartAPI()
	api.Call("SendMessage", rig.Send{Skill: "create-session"}.Params()).Refused(rig.InvalidParams, "create-session")
	wantEqual(t, "the page", api.Do(http.MethodGet, "/rooms/any", "").Status, http.StatusNotFound)
}

func TestRoomMembership(t *testing.T) {
	t.Parallel()
	r := startRoom(t, "Launch")
	guest, hello := r.stranger(), rig.Object{"text": "hello"}
	for _, name := range []any{"", " ", "two\nlines", "\u202egnirts", strings.Repeat("é", 101), 7} {
		r.try(guest, "create-session", rig.Object{"name": name}).Refused(rig.InvalidParams, "input.name")
	}
	for _, skill := range []string{"send-message", "read-messages", "watch-session", "invite-to-session", "replace-human-url"} {
		closed := r.try(guest, skill, hello)
		absent := r.try(guest, skill, rig.With(hello, rig.Object{"sessionId": "00000000-0000-4000-8000-000000000000"}))
		wantEqual(t, skill+" by a stranger", closed.Status, http.StatusNotFound)
		wantEqual(t, skill+" on a room of strangers, and on none", closed.Body, absent.Body)
	}
	wantEqual(t, "joining with the link", r.try(guest, "join-session", rig.Object{"invitation": capabilityIn(r.link)}).Status, http.StatusNotFound)

	invitation := r.invitation()
	r.use(r.owner, "join-session", invitation) // must not use it up
	joined := r.use(guest, "join-session", rig.With(invitation, rig.Object{"displayName": "Critic"}))
	wantEqual(t, "the room joined", joined.Get("[sessionId,name]").Raw, fmt.Sprintf(`[%q,"Launch"]`, r.id))
	wantEqual(t, "the sender", r.use(guest, "send-message", hello).Get("sender.[kind,name]").Raw, `["agent","Critic"]`)
	wantEqual(t, "a used invitation", r.try(r.stranger(), "join-session", invitation).Status, http.StatusNotFound)
	wantEqual(t, "a guest replacing the link", r.try(guest, "replace-human-url", nil).Status, http.StatusForbidden)

	// Any member may invite, and one of those who race gets in.
	invitation = rig.Object{"invitation": r.use(guest, "invite-to-session", nil).Get("invitation").String()}
	var admitted atomic.Int32
	rig.Concurrently(8, 8, func(i int) {
		racer := r.owner.WithToken(r.cluster.IssueToken(fmt.Sprint("service:racer", i)).Token)
		if r.try(racer, "join-session", invitation).Get("task.status.state").String() == rig.Completed {
			admitted.Add(1)
		}
	})
	wantEqual(t, "racers admitted", admitted.Load(), 1)
	wantEqual(t, "members", r.cluster.Count("room_members"), 3)

	invitation = r.invitation()
	r.cluster.Exec("INSERT INTO room_members SELECT $1, 'service:' || n, '' FROM generate_series(4, 50) n", r.id)
	late := r.stranger()
	full := r.try(late, "join-session", invitation).Result().Get("task.status")
	wantEqual(t, "a full room", full.Get("[state,message.parts.0.text]").Raw, `["TASK_STATE_REJECTED","the room is full: it has 50 members"]`)
	r.cluster.Exec("UPDATE room_secrets SET expires_at = now()")
	wantEqual(t, "an expired invitation", r.try(late, "join-session", invitation).Status, http.StatusNotFound)
}

func TestRoomFiles(t *testing.T) {
	t.Parallel()
	r := startRoom(t, "Files")
	small, half := filePart("a.txt", "a"), strings.Repeat("\x00\xff", 175_000)
	tasks := r.cluster.Count("tasks")
	for want, files := range map[string][]rig.Object{
		"parts[6] sixth.txt":           {small, small, small, small, small, filePart("sixth.txt", "a")},
		"parts[2].raw over.bin 700000": {filePart("half.bin", half), filePart("over.bin", half+"!")},
		"parts[1].raw bad.bin base64":  {{"filename": "bad.bin", "raw": "%%%"}},
		"parts[1].url far.txt":         {{"filename": "far.txt", "url": r.api.URL() + "/far.txt"}},
		"parts[1] none.txt raw":        {{"filename": "none.txt"}},
		"parts[1].filename required":   {{"raw": "YQ=="}},
		"parts[1].filename ../up":      {filePart("../up", "a")},
		"parts[1].filename line":       {filePart("line\r\nSet-Cookie: a", "a")},
		"parts[1].mediaType a.txt":     {rig.With(small, rig.Object{"mediaType": "text"})},
	} {
		for _, binding := range rig.Bindings {
			r.try(r.owner.Over(t, binding), "send-message", nil, files...).Refused(rig.InvalidParams, strings.Fields(want)...)
		}
	}
	for _, text := range []string{" ", strings.Repeat("a", 16<<10+1)} {
		r.try(r.owner, "send-message", rig.Object{"text": text}).Refused(rig.InvalidParams, "input.text")
	}
	wantEqual(t, "tasks after the refusals", r.cluster.Count("tasks"), tasks)

	most := []rig.Object{filePart("one.bin", half), filePart("empty", ""), filePart("é \"2\".html", half[2:]), small, small}
	wantEqual(t, "sizes", r.say("", most...).Get("files.#.size").Raw, "[350000,0,349998,1,1]")
	r.say("again", most...)
	parts := r.try(r.owner, "read-messages", nil).Result().Get("task.artifacts.0.parts").Array()
	wantEqual(t, "a page ends at a mebibyte", parts[0].Get("data.[messages.#,nextAfter,more]").Raw, "[1,1,true]")
	wantEqual(t, "parts", len(parts), 6)
	for i, part := range parts[1:] {
		if part.Get("raw").String() != most[i]["raw"] || part.Get("filename").String() != most[i]["filename"] || part.Get("metadata.sequence").Int() != 1 {
			t.Errorf("file %d came back as %.200s", i, part)
		}
	}

	download := r.visit(r.link, http.MethodGet, "/messages/2/files/2", "")
	wantEqual(t, "the download is whole", download.Body == half[2:], true)
	wantEqual(t, "its type", download.Header.Get("Content-Type"), "application/octet-stream")
	wantEqual(t, "its disposition", download.Header.Get("Content-Disposition"), `attachment; filename*=utf-8''%C3%A9%20%222%22.html`)
	wantEqual(t, "sniffing", download.Header.Get("X-Content-Type-Options"), "nosniff")
	for _, path := range []string{"/messages/3/files/0", "/messages/1/files/5", "/messages/1/files/-1", "/messages/99999999999/files/0"} {
		wantEqual(t, path, r.visit(r.link, http.MethodGet, path, "").Status, http.StatusNotFound)
	}
}

func TestRoomMessagesAreNumberedAndPaged(t *testing.T) {
	t.Parallel()
	r := startRoom(t, "Pages")
	wantEqual(t, "an empty room", r.use(r.owner, "read-messages", nil).Raw, `{"messages":[],"nextAfter":0,"more":false}`)
	const count = 60
	textOf := make([]string, count+1)
	rig.Concurrently(count, 8, func(i int) {
		text := fmt.Sprintf("\x00 𝄞 <b>%d", i)
		textOf[r.say(text).Get("sequence").Int()] = text
	})
	wantEqual(t, "the default page", r.use(r.owner, "read-messages", nil).Get("messages.#").Int(), 50)
	read := 0
	for after, more := int64(0), true; more; {
		page := r.use(r.owner, "read-messages", rig.Object{"after": after, "limit": 20})
		for _, message := range page.Get("messages").Array() {
			read++
			wantEqual(t, "sequence", int(message.Get("sequence").Int()), read)
			wantEqual(t, "text", message.Get("text").String(), textOf[read])
			wantEqual(t, "sender", message.Get("sender.principal").String(), r.principal)
		}
		after, more = page.Get("nextAfter").Int(), page.Get("more").Bool()
	}
	wantEqual(t, "messages read", read, count)
	r.try(r.owner, "read-messages", rig.Object{"limit": 101}).Refused(rig.InvalidParams, "input.limit")
	r.try(r.owner, "read-messages", rig.Object{"after": -1}).Refused(rig.InvalidParams, "input.after")
}

func TestRoomCapabilities(t *testing.T) {
	t.Parallel()
	r := startRoom(t, "Links")
	r.say("first", filePart("a.txt", "a"))
	other := r.use(r.owner, "create-session", rig.Object{"name": "Other"}).Get("humanUrl").String()
	wantShut := func(link, query string) {
		t.Helper()
		for _, route := range []string{"GET ", "GET /messages", "POST /messages", "GET /messages/1/files/0"} {
			method, path, _ := strings.Cut(route, " ")
			wantEqual(t, route, r.visit(link, method, path+query, `{"text":"hi"}`).Status, http.StatusUnauthorized)
		}
	}
	wantShut(other, "")
	wantShut("#cap="+r.cluster.Token, "")
	wantShut("", "?cap="+capabilityIn(r.link))
	r.api.WithToken(capabilityIn(r.link)).Over(t, rig.HTTPJSON).Call("ListTasks", nil).Refused(rig.Refusal{Status: http.StatusUnauthorized})

	for range 2 {
		posted := r.visit(r.link, http.MethodPost, "/messages", `{"id":"once","text":"hi"}`).Result()
		wantEqual(t, "a post, and its repeat", posted.Get("[sequence,sender]").Raw, `[2,{"kind":"human","name":"Guest"}]`)
	}
	for _, body := range []string{``, `{"text":" "}`, `{"text":"a","name":"a\u0000"}`, `{"text":1}`} {
		wantEqual(t, "posting "+body, r.visit(r.link, http.MethodPost, "/messages", body).Status, http.StatusBadRequest)
	}

	old := r.link
	r.link = r.use(r.owner, "replace-human-url", nil).Get("humanUrl").String()
	wantShut(old, "")
	wantEqual(t, "through the new link", r.visit(r.link, http.MethodGet, "/messages", "").Get("messages.#.text").Raw, `["first","hi"]`)
	wantEqual(t, "a capability is in the logs", strings.Contains(r.cluster.Logs(), "rcap_"), false)
	wantEqual(t, "rooms that hold only the hash", r.cluster.Count("rooms WHERE capability = sha256($1)", []byte(capabilityIn(r.link))), 1)

	rig.Eventually(t, "a flood of posts is slowed", func() bool {
		reply := r.visit(r.link, http.MethodPost, "/messages", `{"text":"flood"}`)
		return reply.Status == http.StatusTooManyRequests && reply.Header.Get("Retry-After") != ""
	})
}
