package tests

import (
	"fmt"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func followUp(taskID string, steps ...string) rig.Send {
	send := rig.Steps(steps...)
	send.TaskID = taskID
	return send
}

// configured returns the params of send with this configuration.
func configured(send rig.Send, configuration rig.Object) rig.Object {
	return rig.With(send.Params(), rig.Object{"configuration": configuration})
}

func TestTheLifeCycle(t *testing.T) {
	t.Parallel()
	s := newReplicaScene(t)

	s.run(t, "follow-ups carry a task through both interruptions", func(t *testing.T, a, b *rig.Client) {
		task := a.Send(rig.Steps("put draft; ask which?"))
		id := task.Get("id").String()
		wantState(t, task, rig.InputRequired)
		wantEqual(t, "question", task.Get("status.message.parts.0.text").String(), "which?")
		wantState(t, b.Send(followUp(id, "authorize sign in")), rig.AuthRequired)

		last := followUp(id, "ids; put final")
		last.Skill = rig.Health
		done := a.Send(last)
		wantState(t, done, rig.Completed)
		wantEqual(t, "history", done.Get("history.#.parts.0.text").Raw,
			`["put draft; ask which?","which?","authorize sign in","sign in","ids; put final"]`)
		// As in the SDK's own runtime, the open question is still the status's message.
		wantEqual(t, "what the action saw", done.Get("artifacts.1.parts.0.data.[history,question]").Raw,
			`[["put draft; ask which?","which?","authorize sign in","ids; put final"],"sign in"]`)
		wantEqual(t, "the replaced artifact", done.Get("artifacts.0.parts.#.text").Raw, `["final"]`)
		wantEqual(t, "context", done.Get("contextId").String(), task.Get("contextId").String())
		wantEqual(t, "skill", done.Get("metadata.aip.capability_id").String(), rig.Agent)
	})

	s.run(t, "a follow-up is refused unless the task asks for one", func(t *testing.T, a, b *rig.Client) {
		gate := rig.NewGate(t)
		id := a.Start(rig.Steps(gate.Step, "ask which?"))
		b.Call("SendMessage", followUp(id, "put early").Params()).Refused(rig.UnsupportedOperation, "running")
		gate.Open()
		a.AwaitState(id, rig.InputRequired)
		astray := followUp(id, "put astray")
		astray.ContextID = "another-context"
		b.Call("SendMessage", astray.Params()).Refused(rig.InvalidParams, "contextId")
		wantState(t, b.Cancel(id).Result(), rig.Canceled)
		a.Call("SendMessage", followUp(id, "put late").Params()).Refused(rig.UnsupportedOperation, "ended")
		wantEqual(t, "log", wholeLog(a, id).String(), "1:task 2:working 3:input_required 4:canceled")
	})

	s.run(t, "a repeated follow-up runs once", func(t *testing.T, a, b *rig.Client) {
		id := a.Send(rig.Steps("ask which?")).Get("id").String()
		send := followUp(id, "put done")
		send.MessageID = t.Name()
		rig.Concurrently(10, 10, func(i int) { wantState(t, []*rig.Client{a, b}[i%2].Send(send), rig.Completed) })
		send.Text = "put other input"
		wantEqual(t, "a repeat after the end", b.Send(send).Raw, a.Task(id).Raw)
		wantEqual(t, "log", wholeLog(a, id).String(), "1:task 2:working 3:input_required 4:submitted 5:working 6:artifact 7:completed")
	})

	s.run(t, "of racing follow-ups one is taken", func(t *testing.T, a, b *rig.Client) {
		id := a.Send(rig.Steps("ask which?")).Get("id").String()
		taken := make(chan struct{}, 10)
		rig.Concurrently(10, 10, func(i int) {
			if reply := []*rig.Client{a, b}[i%2].Call("SendMessage", followUp(id, "put done").Params()); reply.OK() {
				taken <- struct{}{}
			} else {
				reply.Refused(rig.UnsupportedOperation)
			}
		})
		wantEqual(t, "follow-ups taken", len(taken), 1)
		wantEqual(t, "events", len(wholeLog(a, id)), 7)
	})

	s.run(t, "an inline config on a follow-up starts with a snapshot", func(t *testing.T, a, b *rig.Client) {
		id := a.Send(rig.Steps("ask which?")).Get("id").String()
		refused := followUp(id, "put no")
		refused.Push = rig.Object{"url": "ftp://127.0.0.1/hook"}
		b.Call("SendMessage", refused.Params()).Refused(rig.InvalidParams)

		b.Send(s.reporting(followUp(id, "put done")))
		callbacks := s.receiver.AwaitEnd(id)
		wantEqual(t, "callbacks", fmt.Sprint(callbacks.Kinds()), "[task working artifact completed]")
		wantEqual(t, "the snapshot's number", callbacks[0].Sequence, 4)
	})

	s.run(t, "a config repeated with each message gets each event once", func(t *testing.T, a, b *rig.Client) {
		id := a.Send(s.reporting(rig.Steps("ask which?"))).Get("id").String()
		b.Send(s.reporting(followUp(id, "put done")))
		s.receiver.AwaitLog(id, []string{"task", "working", "input_required", "submitted", "working", "artifact", "completed"})
		wantEqual(t, "configs", len(a.Configs(id)), 1)
	})

	s.run(t, "nothing follows an ending", func(t *testing.T, a, b *rig.Client) {
		for step, state := range map[string]string{"reject": rig.Rejected, "fail": rig.Failed, "complete": rig.Completed} {
			task := a.Send(rig.Steps(step+" because", "put too late"))
			wantState(t, task, state)
			wantEqual(t, "reason", task.Get("status.message.parts.0.text").String(), "because")
			b.Cancel(task.Get("id").String()).Refused(rig.TaskNotCancelable)
			wantEqual(t, "events", len(wholeLog(b, task.Get("id").String())), 3)
		}
		b.Cancel("no-such-task").Refused(rig.TaskNotFound)
	})

	s.run(t, "a lone message comes back bare", func(t *testing.T, a, b *rig.Client) {
		send := rig.Steps("reply hello")
		send.MessageID = t.Name()
		reply := a.Call("SendMessage", send.Params()).Result()
		wantEqual(t, "reply", reply.Get("message.[role,parts.0.text]").Raw, `["ROLE_AGENT","hello"]`)
		wantEqual(t, "the repeat", b.Call("SendMessage", send.Params()).Result().Raw, reply.Raw)
		wantState(t, b.Task(reply.Get("message.taskId").String()), rig.Completed)
		wantState(t, a.Send(rig.Steps("reply hello", "put more")), rig.Completed)
	})

	s.run(t, "chunks make one artifact with the first one's metadata", func(t *testing.T, a, b *rig.Client) {
		task := b.Task(a.Send(rig.Steps("chunks 100")).Get("id").String())
		wantEqual(t, "artifacts", task.Get("artifacts.#.[name,metadata,parts.#]").Raw, `[["numbers",{"count":100},100]]`)
		for i, part := range task.Get("artifacts.0.parts").Array() {
			wantEqual(t, "part", part.Get("text").String(), fmt.Sprint(i))
		}
	})

	s.run(t, "historyLength keeps the newest messages", func(t *testing.T, a, b *rig.Client) {
		task := a.Send(rig.Steps("ask one"))
		id := task.Get("id").String()
		sent := a.Call("SendMessage", configured(followUp(id, "ask two"), rig.Object{"historyLength": 1})).Result()
		wantEqual(t, "SendMessage", sent.Get("task.history.#").Int(), 1)
		all := a.Task(id).Get("history").Array()
		for _, length := range []int{0, 1, 2, 100} {
			limit := rig.Object{"historyLength": length}
			listed := b.Call("ListTasks", rig.With(limit, rig.Object{"contextId": task.Get("contextId").String()})).Result()
			got := b.Call("GetTask", rig.With(limit, rig.Object{"id": id})).Result()
			want := fmt.Sprint(all[max(0, len(all)-length):])
			wantEqual(t, "GetTask", fmt.Sprint(got.Get("history").Array()), want)
			wantEqual(t, "ListTasks", fmt.Sprint(listed.Get("tasks.0.history").Array()), want)
		}
		first := a.Open("SendStreamingMessage", configured(rig.Steps("put done"), rig.Object{"historyLength": 0})).Rest()[0]
		wantEqual(t, "a stream's task has a history", first.Get("task.history").Exists(), false)
	})
}
