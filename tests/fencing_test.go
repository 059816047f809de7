package tests

import (
	"fmt"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// These pick out a worker's two writes for the proxy.
const (
	appendStatement      = `INSERT INTO events`
	acknowledgeStatement = `INSERT INTO attempts`
)

// fencingScene has a worker, the victim, that reaches Postgres through a proxy.
type fencingScene struct {
	*rig.Cluster
	api      *rig.API
	receiver *rig.Receiver
	proxy    *rig.Proxy
	victim   *rig.Process
}

func newFencingScene(t *testing.T) fencingScene {
	t.Helper()
	cluster := rig.New(t, "--lease=4s", patientCallbacks)
	proxy := cluster.NewProxy()
	return fencingScene{cluster, cluster.StartAPI(), cluster.NewReceiver(), proxy, cluster.StartWorker(proxy.Flag)}
}

// freezeAt starts a task, and freezes the victim once the stall has caught it.
func (s fencingScene) freezeAt(t *testing.T, stall *rig.Stall) (id string) {
	t.Helper()
	id = s.api.Start(rig.Send{Push: s.receiver.Config()})
	rig.Eventually(t, "the worker's write is caught", stall.Caught)
	s.victim.Freeze()
	return id
}

// wantVictimBack thaws the victim and leaves it alone, to show that it works again.
func (s fencingScene) wantVictimBack(t *testing.T, successor *rig.Process) {
	t.Helper()
	rig.Eventually(t, "the successor has committed its cursor", func() bool { return s.Count("push_configs WHERE acked < head") == 0 })
	s.victim.Thaw()
	wantEqual(t, "the successor's exit status", successor.Terminate(), 0)
	wantRecovered(t, s.api, s.receiver, s.api.Start(rig.Send{Push: s.receiver.Config()}))
}

func TestAThawedWorkerSendsNothingMore(t *testing.T) {
	t.Parallel()
	scene := newFencingScene(t)
	id, release := holdMidDelivery(scene.api, scene.receiver)

	scene.victim.Freeze()
	release() // The victim will find a 200 waiting.
	successor := scene.StartWorker()
	scene.receiver.AwaitEnd(id)
	scene.wantVictimBack(t, successor)

	wantTakenOver(t, scene.receiver, id)
}

func TestAWorkerFrozenInsideATransactionIsTakenOver(t *testing.T) {
	t.Parallel()
	for _, statement := range []string{appendStatement, acknowledgeStatement} {
		t.Run(statement, func(t *testing.T) {
			t.Parallel()
			scene := newFencingScene(t)
			stall := scene.proxy.StallAfter(statement)
			id := scene.freezeAt(t, stall)
			rig.Eventually(t, "the frozen worker has the config's row locked", func() bool {
				return scene.Count("(SELECT FROM push_configs FOR UPDATE SKIP LOCKED) unlocked") == 0
			})

			successor := scene.StartWorker()
			scene.receiver.AwaitEnd(id)
			stall.Release()
			scene.wantVictimBack(t, successor)

			wantRecovered(t, scene.api, scene.receiver, id)
		})
	}
}

func TestALateAcknowledgementIsRefused(t *testing.T) {
	t.Parallel()
	scene := newFencingScene(t)
	release := scene.receiver.Hold(func(rig.Callback) bool { return len(scene.receiver.All()) == 2 })
	stall := scene.proxy.StallBefore(acknowledgeStatement)
	id := scene.freezeAt(t, stall)
	successor := scene.StartWorker()
	scene.receiver.Await(id, 2)
	cursor := func() string {
		return fmt.Sprint(scene.Strings("SELECT (acked, attempts, fence, holder, state)::text FROM push_configs"))
	}

	before := cursor()
	stall.Release()
	rig.Eventually(t, "Postgres has answered the late write", stall.Answered)
	wantEqual(t, "the cursor", cursor(), before)

	release()
	scene.receiver.AwaitEnd(id)
	scene.wantVictimBack(t, successor)
	wantRecovered(t, scene.api, scene.receiver, id)
}

func TestALateAppendIsRefused(t *testing.T) {
	t.Parallel()
	scene := newFencingScene(t)
	late := scene.proxy.StallBefore(appendStatement)
	id := scene.freezeAt(t, late)
	// The successor is stopped at the same point, so that the log has not moved
	// and only the fence tells the two writes apart.
	second := scene.NewProxy()
	timely := second.StallBefore(appendStatement)
	successor := scene.StartWorker(second.Flag)
	rig.Eventually(t, "the successor has the run", timely.Caught)

	before := scene.Count("events")
	late.Release()
	rig.Eventually(t, "Postgres has answered the late write", late.Answered)
	wantEqual(t, "events", scene.Count("events"), before)

	timely.Release()
	scene.receiver.AwaitEnd(id)
	scene.wantVictimBack(t, successor)
	wantRecovered(t, scene.api, scene.receiver, id)
}
