package tests

import (
	"net/http"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestInputMustFitItsSchema(t *testing.T) {
	t.Parallel()
	s := newErrandScene(t)
	s.StartWorker()
	good := rig.Object{"pages": []rig.Object{{"number": 1}}}
	bad := rig.Object{"pages": []rig.Object{{"number": 1}, {"number": "two"}}}

	onEachBinding(t, s.api, func(t *testing.T, client *rig.Client) {
		before := s.Count("tasks") + s.Count("events") + s.Count("push_configs")
		for _, operation := range []string{"SendMessage", "SendStreamingMessage"} {
			client.Call(operation, s.errand("typed", bad, "put no").Params()).Refused(rig.InvalidParams, "input.pages[1].number", "integer", "typed")
			client.Call(operation, s.errand("typed", nil, "put no").Params()).Refused(rig.InvalidParams, "missing", "pages")
		}
		inAPart := rig.Send{Parts: []rig.Object{{"data": rig.Object{"skill": "typed", "input": bad}}}}.Params()
		delete(inAPart, "metadata")
		client.Call("SendMessage", inAPart).Refused(rig.InvalidParams, "input.pages[1].number")
		wantEqual(t, "rows", s.Count("tasks")+s.Count("events")+s.Count("push_configs"), before)

		id := client.Send(s.errand("typed", good, "ask which?")).Get("id").String()
		next := s.errand("once", bad, "put done") // naming a laxer skill changes nothing
		next.TaskID = id
		client.Call("SendMessage", next.Params()).Refused(rig.InvalidParams, "input.pages[1].number")
		next.Input = good
		wantState(t, client.Send(next), rig.Completed)
		wantEqual(t, "log", wholeLog(client, id).String(), "1:task 2:working 3:input_required 4:submitted 5:working 6:artifact 7:completed")
	})
}

func TestASkillNeedsItsScopes(t *testing.T) {
	t.Parallel()
	s := newErrandScene(t)
	s.StartWorker()
	entitled := s.StartAPI("--native-principal-scope=action:read,action:write,docs:write")

	onEachBinding(t, s.api, func(t *testing.T, client *rig.Client) {
		wantStatus(t, client.Call("SendMessage", s.errand("scoped", nil, "put no").Params()), http.StatusForbidden, "docs:write")
	})
	wantEqual(t, "tasks", s.Count("tasks"), 0)

	next := s.errand("once", nil, "put done")
	next.TaskID = entitled.Send(s.errand("scoped", nil, "ask which?")).Get("id").String()
	wantStatus(t, s.api.Call("SendMessage", next.Params()), http.StatusForbidden, "docs:write")
	wantState(t, entitled.Send(next), rig.Completed)
}

func TestACappedSkillHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := newErrandScene(t)
	s.StartWorker()
	bob, gate := s.StartAPIAs("service:bob"), rig.NewGate(t)
	capped := rig.Steps(gate.Step)
	capped.Skill = "narrow"
	for range 10 {
		s.api.Start(capped)
		bob.Start(capped)
	}
	gate.AwaitArrivals(2)

	for range 10 {
		wantState(t, s.api.Send(s.errand("once", nil, "put done")), rig.Completed)
	}
	wantEqual(t, "runs of both principals on one worker", gate.Arrivals(), 2)

	s.StartWorker()
	gate.AwaitArrivals(4)
	wantEqual(t, "runs on two workers", s.Count("tasks WHERE phase = 'running'"), 4)

	gate.Open()
	rig.Eventually(t, "all have ended", func() bool { return s.Count("tasks WHERE phase <> 'done'") == 0 })
	wantEqual(t, "runs", gate.Arrivals(), 20)
}
