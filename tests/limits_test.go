package tests

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/tests/rig"
)

func wantStatus(t *testing.T, reply rig.Reply, status int, words string) {
	t.Helper()
	if reply.Status != status || !strings.Contains(reply.Get("error.message").String(), words) {
		t.Errorf("want HTTP %d with an error that mentions %q, got %s", status, words, reply)
	}
}

func TestTheDefaultLimitsOfARequest(t *testing.T) {
	t.Parallel()
	cluster, api, _ := startPair(t)
	const limit = 16 << 20

	onEachBinding(t, api, func(t *testing.T, client *rig.Client) {
		tooLarge := rig.Send{Text: strings.Repeat("x", limit)}.Params()
		wantStatus(t, client.WithHeader("Expect", "100-continue").Call("SendMessage", tooLarge), http.StatusRequestEntityTooLarge, "16777216")

		nested := func(depth int) rig.Object {
			return messageWith(rig.Object{"metadata": jsontext.Value(strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth))})
		}
		client.Call("SendMessage", nested(125)).Result()
		if reply := client.Call("SendMessage", nested(127)); reply.OK() || !strings.Contains(reply.Body, "128") {
			t.Errorf("want a refusal that names the depth limit, got %s", reply)
		}
		id := strings.Repeat(string(client.Binding()[:1]), 256)
		wantState(t, client.Send(rig.Send{MessageID: id, TaskID: id, ContextID: id}), rig.Completed)
		client.Call("SendMessage", rig.Send{TaskID: id + "x"}.Params()).Refused(rig.InvalidParams, "taskId", "256")
	})
	wantEqual(t, "tasks", cluster.Count("tasks"), 4)

	task := api.Send(rig.Send{Text: strings.Repeat("x", limit-1000)})
	wantEqual(t, "the echo of a request that just fits", len(task.Get("artifacts.0.parts.0.text").String()), limit-1000)
}

func TestNoLimitKeepsATaskFromEnding(t *testing.T) {
	t.Parallel()
	s := newReplicaScene(t, "--max-request-size=20000", "--max-task-events=10", "--max-task-size=50000")

	s.run(t, "output past a limit fails the task", func(t *testing.T, a, b *rig.Client) {
		for step, limit := range map[string]string{"chunks 50": "10 events", "chunks 6 15000": "50000 bytes", "chunks 1 40000": "20000 bytes"} {
			task := a.Send(s.reporting(rig.Steps(step)))
			wantFailure(t, task, limit)
			log := wholeLog(b, task.Get("id").String())
			if len(log) > 10 || log[len(log)-1].Kind != "failed" {
				t.Errorf("%s: the log is %s", step, log)
			}
			wantEqual(t, "callbacks", len(s.receiver.AwaitEnd(task.Get("id").String())), len(log))
		}
		wantState(t, a.Send(rig.Steps("chunks 7")), rig.Completed)
	})

	s.run(t, "a full task refuses a follow-up and can be canceled", func(t *testing.T, a, b *rig.Client) {
		id := a.Send(rig.Steps("chunks 6", "ask more?")).Get("id").String()
		wantStatus(t, b.Call("SendMessage", followUp(id, "put more").Params()), http.StatusRequestEntityTooLarge, "10 events")
		wantState(t, b.Cancel(id).Result(), rig.Canceled)
	})

	s.run(t, "a body of undeclared length is bounded too", func(t *testing.T, a, _ *rig.Client) {
		request := a.Request(t.Context(), "SendMessage", rig.Steps("put "+strings.Repeat("x", 20000)).Params())
		request.ContentLength = -1
		response, err := http.DefaultClient.Do(request)
		rig.Check(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		rig.Check(t, err)
		wantStatus(t, rig.Reply{Status: response.StatusCode, Body: string(body)}, http.StatusRequestEntityTooLarge, "20000")
	})
}

func TestUnfinishedTasksAreLimitedPerPrincipal(t *testing.T) {
	t.Parallel()
	s := newReplicaScene(t, "--max-unfinished-tasks=4")
	waiting := rig.Steps("ask which?")
	var ids []string
	for i, messageID := range []string{"m0", "m1", "m2", "m3"} {
		send := waiting
		send.MessageID = messageID
		ids = append(ids, []*rig.API{s.a, s.b}[i%2].Send(send).Get("id").String())
	}

	s.run(t, "the next is told to wait", func(t *testing.T, a, b *rig.Client) {
		for _, client := range []*rig.Client{a, b} {
			reply := client.Call("SendMessage", waiting.Params())
			wantStatus(t, reply, http.StatusTooManyRequests, "4 unfinished tasks")
			wantEqual(t, "Retry-After", reply.Header.Get("Retry-After"), "1")
			wantEqual(t, "a repeat", client.Send(rig.Send{Skill: rig.Agent, MessageID: "m0"}).Get("id").String(), ids[0])
		}
	})
	wantState(t, s.cluster.StartAPIAs("service:bob").Send(waiting), rig.InputRequired)

	wantState(t, s.a.Send(followUp(ids[0], "put done")), rig.Completed)
	rig.Eventually(t, "there is room again", func() bool { return s.b.Call("SendMessage", waiting.Params()).OK() })
	wantEqual(t, "her tasks", s.cluster.Count("tasks WHERE principal = $1", s.cluster.Principal), 5)
}
