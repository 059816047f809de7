package tests

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestABlockingSendReturnsTheFinishedTask(t *testing.T) {
	t.Parallel()
	_, api, _ := startPair(t, "--name=Courier")

	onEachBinding(t, api, func(t *testing.T, client *rig.Client) {
		for skill, text := range map[string]string{rig.Echo: "marco", rig.Health: "Courier is healthy"} {
			task := client.Send(rig.Send{Skill: skill, Text: "marco"})
			wantEqual(t, "state", task.Get("status.state").String(), rig.Completed)
			wantEqual(t, "artifacts", task.Get("artifacts.#.parts.#.text").Raw, fmt.Sprintf("[[%q]]", text))
			wantEqual(t, "history", task.Get("history.0.parts.0.text").String(), "marco")
			wantEqual(t, "skill", task.Get("metadata.aip.capability_id").String(), skill)
			wantEqual(t, "GetTask", client.Task(task.Get("id").String()).Raw, task.Raw)
		}
		client.Call("GetTask", rig.Object{"id": "no-such-task"}).Refused(rig.TaskNotFound)
	})
}

func TestServeRunsBothRoles(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	server, receiver := cluster.Connect(cluster.Launch("postrider serve")), cluster.NewReceiver()

	wantDelivered(t, receiver, 0, server.Start(rig.Send{Push: receiver.Config()}))
	for _, path := range []string{"/", "/ready", "/healthz", "/.well-known/agent-card.json", "/.well-known/agent.json", "/a2a/agent-card"} {
		wantEqual(t, "GET "+path, server.WithHeader("Authorization", "").Do(http.MethodGet, path, "").Status, http.StatusOK)
	}
	wantEqual(t, "exit status", server.Terminate(), 0)
}

func TestWhichSkillRuns(t *testing.T) {
	t.Parallel()
	_, api, _ := startPair(t)
	unnamed := func(send rig.Send) rig.Reply {
		params := send.Params()
		delete(params, "metadata")
		return api.Call("SendMessage", params)
	}

	for _, test := range []struct {
		send  rig.Send
		skill string
	}{
		{rig.Send{}, rig.Echo},
		{rig.Send{Metadata: rig.Object{"aip": rig.Object{"capability_id": rig.Health}}}, rig.Health},
		{rig.Send{Parts: []rig.Object{{"data": rig.Object{"skill": rig.Health, "input": rig.Object{}}}}}, rig.Health},
	} {
		wantEqual(t, "skill", unnamed(test.send).Result().Get("task.metadata.aip.capability_id").String(), test.skill)
	}
	api.Call("SendMessage", rig.Send{Skill: "juggle"}.Params()).Refused(rig.InvalidParams, rig.Echo, rig.Health)

	unnamed(rig.Send{TaskID: "chosen"}).Refused(rig.TaskNotFound)
	wantEqual(t, "a chosen id beside a skill", api.Send(rig.Send{TaskID: "chosen"}).Get("id").String(), "chosen")
}

func TestOneMessageIDMakesOneTask(t *testing.T) {
	t.Parallel()
	cluster, first, receiver := startPair(t)
	replicas := []*rig.API{first, cluster.StartAPI()}

	for round := range 10 {
		tasks := make([]string, 20)
		rig.Concurrently(len(tasks), len(tasks), func(i int) {
			send := rig.Send{MessageID: fmt.Sprint("message-", round), Text: fmt.Sprint("input-", i), Push: receiver.Config()}
			tasks[i] = replicas[i%2].Send(send).Raw
		})
		for _, task := range tasks {
			wantEqual(t, "a repeat's task", task, tasks[0])
		}
	}
	wantEqual(t, "tasks", cluster.Count("tasks"), 10)
	wantEqual(t, "configs", cluster.Count("push_configs"), 10)
	wantEqual(t, "events", cluster.Count("events"), 40)
}

func TestATaskOutlivesItsClientAndItsAPI(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
	send := rig.Send{TaskID: "abandoned", Push: receiver.Config()}

	ctx, hangUp := context.WithCancel(t.Context())
	failure := make(chan error, 1)
	go func() {
		_, err := api.Try(ctx, "SendMessage", send.Params())
		failure <- err
	}()
	rig.Eventually(t, "the task is stored", func() bool { return cluster.Count("tasks") == 1 })
	hangUp()
	if <-failure == nil {
		t.Fatal("a blocking send returned though no worker runs")
	}
	accepted := api.Start(rig.Send{Push: receiver.Config()})
	api.Kill()

	cluster.StartWorker()
	wantDelivered(t, receiver, 0, send.TaskID, accepted)
}

func TestASmallPoolServesManySendsAtOnce(t *testing.T) {
	t.Parallel()
	_, api, receiver := startPair(t, "--postgres-max-connections=4")

	ids := make([]string, 200)
	rig.Concurrently(len(ids), len(ids), func(i int) {
		task := api.Send(rig.Send{Push: receiver.Config()})
		wantEqual(t, "state", task.Get("status.state").String(), rig.Completed)
		ids[i] = task.Get("id").String()
	})
	wantDelivered(t, receiver, 0, ids...)
}
