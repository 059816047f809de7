package tests

import (
	"net/http"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestGoActions(t *testing.T) {
	t.Parallel()
	s := newErrandScene(t)
	s.StartWorker()

	s.run(t, "output streams, and the run is known to its executor", func(t *testing.T, client *rig.Client) {
		task := watchTask(client, s.errand("once", rig.Object{"then": "describe"}, "say reading", "chunks 2"))
		events := s.wantLog(t, task, "task working working artifact artifact artifact completed")
		wantEqual(t, "the run", events[5].Get("artifactUpdate.artifact.parts.0.data").Raw,
			`{"Skill":"once","Principal":"service:alice","Attempt":1,"Input":{"then":"describe"}}`)
		s.awaitCalls(t, task.id, "execute result-cleanup")
	})

	s.run(t, "a run times out", func(t *testing.T, client *rig.Client) {
		gate := rig.NewGate(t)
		task := watchTask(client, s.errand("hasty", nil, "put draft", gate.Step))
		s.wantLog(t, task, "task working artifact failed")
		wantFailure(t, client.Task(task.id), "timed out: the action ran for more than 3s")
		gate.AwaitInterrupt()
		s.awaitCalls(t, task.id, "cancel cancel-cleanup error-cleanup execute")
	})

	s.run(t, "a wait for input times out", func(t *testing.T, client *rig.Client) {
		id := client.Start(s.errand("impatient", nil, "ask which?"))
		s.receiver.AwaitLog(id, strings.Fields("task working input_required failed"))
		wantEqual(t, "the stream", wholeLog(client, id).String(), "1:task 2:working 3:input_required 4:failed")
		wantFailure(t, client.Task(id), "no follow-up message came")
		s.awaitCalls(t, id, "cancel cancel-cleanup execute result-cleanup")
	})

	for name, c := range map[string]struct{ skill, step, then, says string }{
		"an explained failure":                  {"again", "say printing", "fail", "out of paper"},
		"a retry of what is not idempotent":     {"once", "say printing", "retry", "the printer is busy"},
		"an error of an idempotent skill's run": {"again", "say printing; error dial db.internal", "", "the action failed"},
		"a panic":                               {"once", "say printing; panic dial db.internal", "", "the action failed"},
	} {
		s.run(t, name+" fails the task and keeps its output", func(t *testing.T, client *rig.Client) {
			task := watchTask(client, s.errand(c.skill, rig.Object{"then": c.then}, "put draft", c.step))
			events := s.wantLog(t, task, "task working artifact working failed")
			wantEqual(t, "the reason", events[4].Get("statusUpdate.status.message.parts.0.text").String(), c.says)
			wantEqual(t, "artifacts", client.Task(task.id).Get("artifacts.#").Int(), 1)
			s.awaitCalls(t, task.id, "error-cleanup execute")
		})
	}

	s.run(t, "a retry of an idempotent skill starts afresh", func(t *testing.T, client *rig.Client) {
		task := watchTask(client, s.errand("again", rig.Object{"then": "retry"}, "chunks 1"))
		s.wantLog(t, task, "task working artifact task artifact completed")
		s.awaitCalls(t, task.id, "error-cleanup execute execute result-cleanup")
	})

	s.run(t, "a running task is canceled", func(t *testing.T, client *rig.Client) {
		gate := rig.NewGate(t)
		task := watchTask(client, s.errand("once", nil, gate.Step))
		gate.AwaitArrivals(1)
		client.AwaitState(task.id, rig.Working)
		client.Cancel(task.id).Result()
		s.wantLog(t, task, "task working canceled")
		s.awaitCalls(t, task.id, "cancel cancel-cleanup error-cleanup execute")
	})

	s.run(t, "a waiting task is canceled", func(t *testing.T, client *rig.Client) {
		id := client.Send(s.errand("once", nil, "ask which?")).Get("id").String()
		client.Cancel(id).Result()
		s.receiver.AwaitLog(id, strings.Fields("task working input_required canceled"))
		s.awaitCalls(t, id, "cancel cancel-cleanup execute result-cleanup")
	})

	s.run(t, "a detached task times out", func(t *testing.T, client *rig.Client) {
		task := watchTask(client, s.errand("hasty", rig.Object{"then": "detach"}, "say queued"))
		s.wantLog(t, task, "task working working artifact failed")
		wantFailure(t, client.Task(task.id), "did not report an end")
		s.awaitCalls(t, task.id, "cancel cancel-cleanup execute result-cleanup")
	})
}

func TestADetachedGoActionNeedsNoWorker(t *testing.T) {
	t.Parallel()
	s := newErrandScene(t)
	worker := s.StartWorker()
	task := watchTask(s.api.Client, s.errand("once", rig.Object{"then": "detach"}, "say queued"))
	rig.Eventually(t, "the task is detached", func() bool { return s.Count("tasks WHERE phase = 'detached'") == 1 })
	wantEqual(t, "the worker's exit status", worker.Terminate(), 0)

	reporting := s.api.Task(task.id).Get("artifacts.0.parts.0.data").Array()
	reporter := rig.NewClient(t, reporting[0].String, reporting[1].String())
	const done = `{"statusUpdate": {"status": {"state": "TASK_STATE_COMPLETED"}}}`
	wantEqual(t, "the report", reporter.Do(http.MethodPost, "", done).Status, http.StatusOK)
	wantEqual(t, "a report after the end", reporter.Do(http.MethodPost, "", done).Status, http.StatusConflict)

	s.StartWorker()
	s.wantLog(t, task, "task working working artifact completed")
	s.awaitCalls(t, task.id, "execute result-cleanup")
}

func TestAnExecutorChecksAMessage(t *testing.T) {
	t.Parallel()
	s := newErrandScene(t)
	s.StartWorker()
	checked := func(verdict string) rig.Send {
		send := s.errand("once", rig.Object{"check": verdict}, "put that")
		send.ContextID = "shared-context"
		return send
	}
	const refusal = "once will not put that for service:alice"

	onEachBinding(t, s.api, func(t *testing.T, client *rig.Client) {
		reply := client.Call("SendMessage", checked("refuse").Params())
		reply.Refused(rig.InvalidParams)
		wantEqual(t, "the refusal", reply.Get("error.message").String(), refusal)
		client.Call("SendStreamingMessage", checked("refuse").Params()).Refused(rig.InvalidParams, refusal)
		wantStatus(t, client.Call("SendMessage", checked("later").Params()), http.StatusServiceUnavailable, "the ledger is away")
		if reply := client.Call("SendMessage", checked("panic").Params()); reply.OK() || strings.Contains(reply.Body, "db.internal") {
			t.Errorf("want an error that tells nothing of the inside, got %s", reply)
		}
	})
	wantEqual(t, "tasks", s.Count("tasks"), 0)

	stock := s.Connect(s.Launch("api"))
	task := watchTask(stock.Client, checked("refuse"))
	events := s.wantLog(t, task, "task working rejected")
	wantEqual(t, "the worker's refusal", events[2].Get("statusUpdate.status.message.parts.0.text").String(), refusal)
	wantEqual(t, "the executor's calls", s.calls(t, task.id), "")

	task = watchTask(stock.Client, checked("later"))
	s.wantLog(t, task, "task working artifact completed")
	s.awaitCalls(t, task.id, "execute result-cleanup")
}

func TestAWorkerIsKilledInTheMiddleOfGoActions(t *testing.T) {
	t.Parallel()
	s := newErrandScene(t, rig.ShortLease)
	victim, gate := s.StartWorker(), rig.NewGate(t)
	start := func(skill string) watchedTask {
		task := watchTask(s.api.Client, s.errand(skill, rig.Object{"then": "describe"}, "chunks 2", gate.Step))
		s.receiver.Await(task.id, 4)
		return task
	}
	once, again, canceled := start("once"), start("again"), start("again")
	gate.AwaitArrivals(3)

	victim.Kill()
	s.api.Cancel(canceled.id).Result()
	gate.Open()
	s.StartWorker()

	s.wantLog(t, once, "task working artifact artifact failed")
	wantFailure(t, s.api.Task(once.id), "outcome is unknown")

	events := s.wantLog(t, again, "task working artifact artifact task artifact artifact artifact completed")
	wantEqual(t, "the snapshot's artifacts", events[4].Get("task.artifacts.#").Int(), 0)
	wantState(t, events[4].Get("task"), rig.Working)
	wantEqual(t, "the output", s.api.Task(again.id).Get("artifacts.[0.parts.#.text,1.parts.0.data.Attempt]").Raw, `[["0","1"],2]`)
	s.awaitCalls(t, again.id, "execute execute result-cleanup")

	s.wantLog(t, canceled, "task working artifact artifact canceled")
	s.awaitCalls(t, canceled.id, "cancel cancel-cleanup execute")
	wantEqual(t, "the calls of the skill that is not idempotent", s.calls(t, once.id), "execute")
}

func TestRunsCarryOnAfterPostgresWasAway(t *testing.T) {
	t.Parallel()
	s := newErrandScene(t, rig.ShortLease)
	holder, neighbour := s.NewProxy(), s.NewProxy()
	s.StartWorker(holder.Flag)
	during, after := rig.NewGate(t), rig.NewGate(t)
	var tasks []watchedTask
	for _, skill := range []string{"once", "again"} {
		for _, gate := range []*rig.Gate{during, after} {
			task := watchTask(s.api.Client, s.errand(skill, nil, "put draft", gate.Step, "put final"))
			s.receiver.Await(task.id, 3)
			tasks = append(tasks, task)
		}
	}
	s.StartWorker(neighbour.Flag)

	holder.Cut()
	neighbour.Cut()
	during.Open()
	rig.Eventually(t, "two leases have passed", func() bool { return s.Count("workers WHERE seen_at > now() - interval '4s'") == 0 })
	restored := s.Strings("SELECT now()::text")[0]
	// The neighbour returns first, and finds the holder's heartbeat stale.
	neighbour.Restore()
	rig.Eventually(t, "the neighbour is back", func() bool { return s.Count("workers WHERE seen_at > $1::text::timestamptz", restored) == 1 })
	holder.Restore()
	rig.Eventually(t, "both workers have been back for two leases", func() bool {
		return s.Count("workers WHERE seen_at > $1::text::timestamptz + interval '4s'", restored) == 2
	})
	after.Open()

	for _, task := range tasks {
		s.wantLog(t, task, "task working artifact artifact completed")
	}
	wantEqual(t, "runs", during.Arrivals()+after.Arrivals(), len(tasks))
}
