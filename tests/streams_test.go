package tests

import (
	"net/http"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestStreams(t *testing.T) {
	t.Parallel()
	s := newReplicaScene(t)

	s.run(t, "a stream holds the same events as the callbacks", func(t *testing.T, a, _ *rig.Client) {
		events := a.Stream(s.reporting(rig.Steps("say reading", "chunks 2"))).Rest()
		wantEqual(t, "events", events.String(), "1:task 2:working 3:working 4:artifact 5:artifact 6:completed")
		for i, callback := range s.receiver.AwaitEnd(events[0].Get("task.id").String()) {
			wantEqual(t, "callback", callback.Body, events[i].Raw)
		}
	})

	s.run(t, "a subscription starts with a snapshot", func(t *testing.T, a, b *rig.Client) {
		gate := rig.NewGate(t)
		id := a.Stream(rig.Steps("chunks 2", gate.Step, "put done")).Take(4)[0].Get("task.id").String()
		stream := b.Subscribe(id)
		snapshot := stream.Take(1)
		wantEqual(t, "first event", snapshot.String(), "4:task")
		wantEqual(t, "snapshot", snapshot[0].Get("task").Raw, a.Task(id).Raw)
		gate.Open()
		wantEqual(t, "the rest", stream.Rest().String(), "5:artifact 6:completed")
		b.Call("SubscribeToTask", rig.Object{"id": id}).Refused(rig.UnsupportedOperation)
	})

	s.run(t, "a dropped stream resumes with no gap and no repeat", func(t *testing.T, a, b *rig.Client) {
		gate := rig.NewGate(t)
		stream := a.Stream(rig.Steps("chunks 20", gate.Step, "chunks 200"))
		events := stream.Take(1)
		id := events[0].Get("task.id").String()
		for hop := 0; len(events) < 200; hop++ {
			stream.Close()
			stream = []*rig.Client{b, a}[hop%2].After(events[len(events)-1].ID).Subscribe(id)
			if len(events) == 22 { // caught up with a run that is paused
				gate.Open()
			}
			events = append(events, stream.Take(21)...)
		}
		events = append(events, stream.Rest()...)
		wantEqual(t, "events", len(events), 223)
		for i, event := range wholeLog(b, id) {
			wantEqual(t, "id", events[i].ID, i+1)
			wantEqual(t, "event", events[i].Raw, event.Raw)
		}
	})

	s.run(t, "Last-Event-ID works after the end", func(t *testing.T, a, b *rig.Client) {
		send := rig.Steps("put done")
		send.MessageID = t.Name()
		id := a.Send(send).Get("id").String()
		wantEqual(t, "after 2", b.After(2).Subscribe(id).Rest().String(), "3:artifact 4:completed")
		wantEqual(t, "after the last", b.After(4).Subscribe(id).Rest().String(), "")
		wantEqual(t, "a repeated send after 3", b.After(3).Stream(send).Rest().String(), "4:completed")
		wantEqual(t, "a repeated send", b.Stream(send).Rest().String(), "4:task")
		for _, bad := range []string{"5", "-1", "soon"} {
			b.WithHeader("Last-Event-ID", bad).Call("SubscribeToTask", rig.Object{"id": id}).Refused(rig.InvalidParams, "Last-Event-ID")
		}
	})

	s.run(t, "a send's stream ends with the turn, and a subscription with the task", func(t *testing.T, a, b *rig.Client) {
		first := a.Stream(rig.Steps("ask which?")).Rest()
		wantEqual(t, "first turn", first.String(), "1:task 2:working 3:input_required")
		id := first[0].Get("task.id").String()
		watching := a.Subscribe(id)
		wantEqual(t, "second turn", b.Stream(followUp(id, "authorize sign in")).Rest().String(), "4:task 5:working 6:auth_required")
		b.Send(followUp(id, "put done"))
		wantEqual(t, "the subscription", watching.Rest().String(),
			"3:task 4:submitted 5:working 6:auth_required 7:submitted 8:working 9:artifact 10:completed")
	})

	s.run(t, "a refusal is a plain reply", func(t *testing.T, a, _ *rig.Client) {
		unknown := a.Call("SubscribeToTask", rig.Object{"id": "no-such-task"})
		unknown.Refused(rig.TaskNotFound)
		invalid := a.Call("SendStreamingMessage", rig.Send{Skill: "juggle"}.Params())
		invalid.Refused(rig.InvalidParams)
		for _, reply := range []rig.Reply{unknown, invalid} {
			wantEqual(t, "is JSON", strings.Contains(reply.Header.Get("Content-Type"), "json"), true)
		}
		wantEqual(t, "without a token", a.WithToken("wrong").Call("SubscribeToTask", rig.Object{"id": "any"}).Status, http.StatusUnauthorized)
	})

	t.Run("a stream cut by a shutdown resumes on another replica", func(t *testing.T) {
		gate := rig.NewGate(t)
		stream := s.a.Over(t, rig.JSONRPC).Stream(rig.Steps(gate.Step, "put done"))
		id := stream.Take(2)[0].Get("task.id").String()
		wantEqual(t, "exit status", s.a.Terminate(), 0)
		wantEqual(t, "the end of the stream", stream.Rest().String(), "0:error")
		gate.Open()
		wantEqual(t, "resumed", s.b.Over(t, rig.JSONRPC).After(2).Subscribe(id).Rest().String(), "3:artifact 4:completed")
	})
}
