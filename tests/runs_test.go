package tests

import (
	"syscall"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

const runSkills = `skills:
  - {id: script, description: Must not run twice, go: script}
  - {id: repeatable, description: May run again, go: script, idempotent: true}
  - {id: hasty, description: Times out, go: script, timeout: 1s, wait_timeout: 1s}
`

// pausedRun is a run that has emitted an artifact and waits at its gate.
type pausedRun struct {
	id   string
	gate *rig.Gate
}

func (s replicaScene) pause(t *testing.T, skill string) pausedRun {
	t.Helper()
	gate := rig.NewGate(t)
	send := s.reporting(rig.Steps("chunks 1", gate.Step, "put done"))
	send.Skill = skill
	id := s.a.Start(send)
	gate.AwaitArrivals(1)
	s.receiver.Await(id, 3)
	return pausedRun{id, gate}
}

// wantRunAgain checks that a second run's output takes the place of the first's.
func (s replicaScene) wantRunAgain(t *testing.T, run pausedRun) {
	t.Helper()
	run.gate.AwaitArrivals(2)
	run.gate.Open()
	s.receiver.AwaitLog(run.id, []string{"task", "working", "artifact", "task", "artifact", "artifact", "completed"})
	wantEqual(t, "output", s.b.Task(run.id).Get("artifacts.#.parts.#.text").Raw, `[["0"],["done"]]`)
}

func (s replicaScene) wantRunOnce(t *testing.T, run pausedRun) {
	t.Helper()
	run.gate.Open()
	s.receiver.AwaitLog(run.id, []string{"task", "working", "artifact", "artifact", "completed"})
	wantEqual(t, "runs", run.gate.Arrivals(), 1)
}

func (s replicaScene) wantOutcomeUnknown(t *testing.T, run pausedRun) {
	t.Helper()
	wantEqual(t, "log", wholeLog(s.b.Client, run.id).String(), "1:task 2:working 3:artifact 4:failed")
	wantFailure(t, s.b.Task(run.id), "outcome is unknown")
	s.receiver.AwaitEnd(run.id)
	wantEqual(t, "runs", run.gate.Arrivals(), 1)
}

func TestAWorkerKilledMidActionLeavesNoTaskWorking(t *testing.T) {
	t.Parallel()
	s := newReplicaScene(t, withSkills(t, runSkills), rig.ShortLease)
	once, again := s.pause(t, rig.Agent), s.pause(t, "repeatable")
	s.cluster.StartWorker()
	s.worker.Kill()

	s.wantOutcomeUnknown(t, once)
	s.wantRunAgain(t, again)
}

func TestATerminatedWorkerWaitsOnlyForRunsThatCannotRepeat(t *testing.T) {
	t.Parallel()
	s := newReplicaScene(t, withSkills(t, runSkills), longLease)
	once, again := s.pause(t, rig.Agent), s.pause(t, "repeatable")
	s.cluster.StartWorker()
	s.worker.Signal(syscall.SIGTERM)

	s.wantRunAgain(t, again)
	wantEqual(t, "the worker still runs", s.worker.Running(), true)
	s.wantRunOnce(t, once)
	wantEqual(t, "exit status", s.worker.Wait(), 0)
}

func TestADrainThatIsCutShortFailsItsRuns(t *testing.T) {
	t.Parallel()
	s := newReplicaScene(t, withSkills(t, runSkills), longLease)
	bySignal, again := s.pause(t, rig.Agent), s.pause(t, "repeatable")
	s.worker.Signal(syscall.SIGTERM)
	again.gate.AwaitInterrupt() // The first signal has been taken.
	s.worker.Terminate()

	impatient := s.cluster.StartWorker("--drain-timeout=200ms")
	s.wantOutcomeUnknown(t, bySignal)
	byTimeout := s.pause(t, rig.Agent)
	impatient.Terminate()
	s.cluster.StartWorker()
	s.wantOutcomeUnknown(t, byTimeout)
}

func TestRunsAndStreamsOutlastAnOutageOfPostgres(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, withSkills(t, runSkills), rig.ShortLease).WithAgent()
	proxy := cluster.NewProxy()
	s := replicaScene{cluster, cluster.StartAPI(proxy.Flag), cluster.StartAPI(proxy.Flag), cluster.StartWorker(proxy.Flag), cluster.NewReceiver()}
	cluster.StartWorker(proxy.Flag)
	runs := []pausedRun{s.pause(t, rig.Agent), s.pause(t, "repeatable"), s.pause(t, rig.Agent)}
	stream := s.b.After(3).Subscribe(runs[0].id)

	proxy.Cut()
	runs[0].gate.Open()
	rig.Eventually(t, "two leases have passed", func() bool { return cluster.Count("workers WHERE seen_at > now() - interval '4s'") == 0 })
	proxy.Restore()
	back := cluster.Strings("SELECT now()::text")[0]
	rig.Eventually(t, "both workers have been back for longer than a lease", func() bool {
		return cluster.Count("workers WHERE seen_at > $1::text::timestamptz + interval '4s'", back) == 2
	})

	for _, run := range runs {
		s.wantRunOnce(t, run)
	}
	wantEqual(t, "the stream", stream.Rest().String(), "4:artifact 5:completed")
}

func TestATimeoutEndsEveryView(t *testing.T) {
	t.Parallel()
	s, gate := newReplicaScene(t, withSkills(t, runSkills)), rig.NewGate(t)
	for step, log := range map[string]string{
		gate.Step:    "1:task 2:working 3:failed",
		"ask which?": "1:task 2:working 3:input_required 4:failed",
	} {
		id := s.a.Start(s.reporting(rig.Send{Skill: "hasty", Text: step}))
		wantEqual(t, "the stream", wholeLog(s.b.Client, id).String(), log)
		wantFailure(t, s.a.Task(id), "timed out")
		s.receiver.AwaitLog(id, nil)
	}
	gate.AwaitInterrupt()
}
