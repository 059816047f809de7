package tests

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

const errandSkills = `
skills:
  - {id: once, go: errand}
  - {id: again, go: errand, idempotent: true}
  - {id: hasty, go: errand, timeout: 3s}
  - {id: impatient, go: errand, wait_timeout: 1s}
  - {id: narrow, go: errand, concurrency: 2}
  - {id: scoped, go: errand, scopes: [docs:write]}
  - {id: guarded, go: errand, approval: true}
  - {id: guarded-briefly, go: errand, approval: true, wait_timeout: 1s}
  - id: typed
    go: errand
    input_schema:
      type: object
      required: [pages]
      properties:
        pages: {type: array, items: {type: object, properties: {number: {type: integer}}}}
`

// errandScene is an api and a receiver for the skills above, whose executor is
// that of tests/agent/errand.go. It has no worker yet.
type errandScene struct {
	*rig.Cluster
	api      *rig.API
	receiver *rig.Receiver
	journal  string
}

func newErrandScene(t *testing.T, flags ...string) errandScene {
	t.Helper()
	cluster := rig.New(t, append(flags, "--actions="+rig.WriteFile(t, errandSkills))...).WithAgent()
	journal := rig.WriteFile(t, "")
	cluster.Env = append(cluster.Env, "AGENT_JOURNAL="+journal)
	return errandScene{cluster, cluster.StartAPI(), cluster.NewReceiver(), journal}
}

// run runs test beside the scene's others, with a client of its own.
func (s errandScene) run(t *testing.T, name string, test func(t *testing.T, client *rig.Client)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, s.api.Over(t, rig.JSONRPC))
	})
}

// errand is a message that reports to the receiver. orders may be nil.
func (s errandScene) errand(skill string, orders rig.Object, steps ...string) rig.Send {
	send := rig.Steps(steps...)
	send.Skill, send.Push = skill, s.receiver.Config()
	if orders != nil {
		send.Input = orders
	}
	return send
}

// calls returns what the executor was called for, sorted, since a run's cleanup
// and its cancel come in any order.
func (s errandScene) calls(t *testing.T, id string) string {
	t.Helper()
	journal, err := os.ReadFile(s.journal)
	rig.Check(t, err)
	var calls []string
	for line := range strings.Lines(string(journal)) {
		if call, ours := strings.CutPrefix(strings.TrimSpace(line), id+" "); ours {
			calls = append(calls, call)
		}
	}
	slices.Sort(calls)
	return strings.Join(calls, " ")
}

func (s errandScene) awaitCalls(t *testing.T, id, want string) {
	t.Helper()
	rig.Eventually(t, "the executor's calls are: "+want, func() bool { return len(strings.Fields(s.calls(t, id))) >= len(strings.Fields(want)) })
	wantEqual(t, "the executor's calls", s.calls(t, id), want)
}

// watchedTask is a task whose sender keeps its stream open.
type watchedTask struct {
	id     string
	first  rig.Events
	stream *rig.Stream
}

func watchTask(client *rig.Client, send rig.Send) watchedTask {
	stream := client.Stream(send)
	first := stream.Take(1)
	return watchedTask{first[0].Get("task.id").String(), first, stream}
}

// wantLog checks that the sender's stream and the webhook each got these kinds
// of event, and the same ones.
func (s errandScene) wantLog(t *testing.T, task watchedTask, kinds string) rig.Events {
	t.Helper()
	events := append(task.first, task.stream.Rest()...)
	s.receiver.AwaitLog(task.id, strings.Fields(kinds))
	callbacks := s.receiver.Of(task.id).Firsts()
	if len(events) != len(callbacks) {
		t.Fatalf("the stream had %s, and the webhook %v", events, callbacks)
	}
	for i, event := range events {
		wantEqual(t, "a streamed event", event.Raw, callbacks[i].Body)
	}
	return events
}
