package tests

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

// replicaScene is two apis and a worker of the scripted agent, with a receiver.
type replicaScene struct {
	cluster  *rig.Cluster
	a, b     *rig.API
	worker   *rig.Process
	receiver *rig.Receiver
}

func newReplicaScene(t *testing.T, flags ...string) replicaScene {
	t.Helper()
	cluster := rig.New(t, flags...).WithAgent()
	return replicaScene{cluster, cluster.StartAPI(), cluster.StartAPI(), cluster.StartWorker(), cluster.NewReceiver()}
}

// run runs test on each JSON binding, with a client of each replica.
func (s replicaScene) run(t *testing.T, name string, test func(t *testing.T, a, b *rig.Client)) {
	t.Helper()
	for _, binding := range rig.Bindings {
		t.Run(name+" over "+string(binding), func(t *testing.T) { test(t, s.a.Over(t, binding), s.b.Over(t, binding)) })
	}
}

// reporting returns send with an inline config for the scene's receiver.
func (s replicaScene) reporting(send rig.Send) rig.Send {
	send.Push = s.receiver.Config()
	return send
}

func wantState(t *testing.T, task gjson.Result, state string) {
	t.Helper()
	if task.Get("status.state").String() != state {
		t.Errorf("want %s, got the status %s", state, task.Get("status").Raw)
	}
}

// wantFailure fails the test unless the task failed, and says these words.
func wantFailure(t *testing.T, task gjson.Result, words string) {
	t.Helper()
	wantState(t, task, rig.Failed)
	if text := task.Get("status.message.parts.0.text").String(); !strings.Contains(text, words) {
		t.Errorf("want a status message with %q, got %q", words, text)
	}
}

// wholeLog reads a task that has ended, from its first event.
func wholeLog(client *rig.Client, id string) rig.Events {
	return client.After(0).Subscribe(id).Rest()
}

func TestTasksAcrossReplicas(t *testing.T) {
	t.Parallel()
	s := newReplicaScene(t)

	s.run(t, "racing repeats run once", func(t *testing.T, a, b *rig.Client) {
		gate := rig.NewGate(t)
		gate.Open()
		send := rig.Steps(gate.Step, "put once")
		send.MessageID = t.Name()
		tasks := make([]string, 20)
		rig.Concurrently(len(tasks), len(tasks), func(i int) { tasks[i] = []*rig.Client{a, b}[i%2].Send(send).Raw })
		for _, task := range tasks {
			wantEqual(t, "a repeat's task", task, tasks[0])
		}
		wantEqual(t, "runs", gate.Arrivals(), 1)
	})

	s.run(t, "cancel interrupts the run and ends every view", func(t *testing.T, a, b *rig.Client) {
		gate := rig.NewGate(t)
		sending := a.Stream(s.reporting(rig.Steps(gate.Step, "put too late")))
		id := sending.Take(2)[0].Get("task.id").String()
		gate.AwaitArrivals(1)
		watching := b.Subscribe(id)
		watching.Take(1)

		wantState(t, a.Cancel(id).Result(), rig.Canceled)
		gate.AwaitInterrupt()
		wantEqual(t, "the sender's stream", sending.Rest().String(), "3:canceled")
		wantEqual(t, "the subscription", watching.Rest().String(), "3:canceled")
		s.receiver.AwaitLog(id, []string{"task", "working", "canceled"})
		wantEqual(t, "stored events", s.cluster.Count("events JOIN tasks ON key = task WHERE id = $1", id), 3)
	})

	s.run(t, "cancel races with completion", func(t *testing.T, a, b *rig.Client) {
		rig.Concurrently(60, 6, func(i int) {
			id := a.Start(s.reporting(rig.Steps(fmt.Sprint("chunks ", 1+i))))
			for range i % 6 {
				b.Task(id) // spreads the cancels over the life of a task
			}
			end := "canceled"
			if reply := b.Cancel(id); !reply.OK() {
				reply.Refused(rig.TaskNotCancelable)
				end = "completed"
			}
			log := wholeLog(a, id)
			wantEqual(t, "the stream's end", log[len(log)-1].Kind, end)
			wantState(t, b.Task(id), "TASK_STATE_"+strings.ToUpper(end))
			callbacks := s.receiver.AwaitEnd(id)
			wantEqual(t, "the last callback", callbacks[len(callbacks)-1].Body, log[len(log)-1].Raw)
			wantEqual(t, "stored events", s.cluster.Count("events JOIN tasks ON key = task WHERE id = $1", id), len(log))
		})
	})

	s.run(t, "a task outlives a client that hangs up", func(t *testing.T, a, b *rig.Client) {
		gate := rig.NewGate(t)
		send := rig.Steps(gate.Step, "put done")
		stream := a.Stream(send)
		streamed := stream.Take(1)[0].Get("task.id").String()
		send.TaskID = t.Name()
		ctx, hangUp := context.WithCancel(t.Context())
		go func() {
			defer hangUp()
			gate.AwaitArrivals(2)
		}()
		if reply, err := a.Try(ctx, "SendMessage", send.Params()); err == nil {
			t.Fatalf("a blocking send returned while its action ran: %s", reply)
		}
		stream.Close()

		a.AwaitState(streamed, rig.Working)
		gate.Open()
		for _, id := range []string{streamed, send.TaskID} {
			wantEqual(t, "result", b.AwaitState(id, rig.Completed).Get("artifacts.0.parts.0.text").String(), "done")
		}
	})

	s.run(t, "a broken action tells nothing of the inside", func(t *testing.T, a, b *rig.Client) {
		for _, step := range []string{"panic", "error"} {
			task := a.Send(s.reporting(rig.Steps(step + " dial db.internal")))
			wantFailure(t, task, "the action failed")
			if status := task.Get("status").Raw; regexp.MustCompile(`internal|goroutine|\.go:`).MatchString(status) {
				t.Errorf("%s: the status is %s", step, status)
			}
			s.receiver.AwaitLog(task.Get("id").String(), []string{"task", "working", "failed"})
		}
		wantState(t, b.Send(rig.Steps("put still serving")), rig.Completed)
	})

	bob := s.cluster.StartAPIAs("service:bob")
	s.run(t, "a second principal cannot list, cancel or subscribe", func(t *testing.T, a, _ *rig.Client) {
		task := a.Send(rig.Steps("ask which?"))
		id, other := task.Get("id").String(), bob.Over(t, a.Binding())
		other.Cancel(id).Refused(rig.TaskNotFound)
		other.Call("SubscribeToTask", rig.Object{"id": id}).Refused(rig.TaskNotFound)
		other.After(0).Call("SubscribeToTask", rig.Object{"id": id}).Refused(rig.TaskNotFound)
		for _, filter := range []rig.Object{{}, {"contextId": task.Get("contextId").String()}, {"tenant": s.cluster.Principal}} {
			page := other.Call("ListTasks", filter).Result()
			wantEqual(t, "his tasks", page.Get("[tasks,totalSize]").Raw, "[[],0]")
		}
		wantState(t, a.Task(id), rig.InputRequired)
	})

	t.Run("the action never sees one id for two principals", func(t *testing.T) {
		seen := func(api *rig.API, taskID string) gjson.Result {
			send := rig.Steps("ids")
			send.TaskID, send.ContextID = taskID, "our-context"
			task := api.Over(t, rig.JSONRPC).Send(send)
			wantEqual(t, "the caller's ids", task.Get("[id,contextId]").Raw, fmt.Sprintf(`[%q,"our-context"]`, taskID))
			ids := task.Get("artifacts.0.parts.0.data")
			wantEqual(t, "action_id", task.Get("metadata.aip.action_id").String(), ids.Get("taskId").String())
			return ids
		}
		hers, his, herNext := seen(s.a, "our-task"), seen(bob, "our-task"), seen(s.b, "next-task")
		for _, name := range []string{"principal", "taskId", "contextId", "messageTaskId", "messageContextId"} {
			if hers.Get(name).String() == his.Get(name).String() {
				t.Errorf("both have the %s %q", name, hers.Get(name))
			}
		}
		wantEqual(t, "her context in her next task", herNext.Get("contextId").String(), hers.Get("contextId").String())
	})
}
