package tests

import (
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// In these tests the backlog never moves until the newcomer is done, so no clock needs reading.

func TestOnePrincipalsRunsLeaveRoomForAnothers(t *testing.T) {
	t.Parallel()
	cluster, gate := rig.New(t, "--run-concurrency=10").WithAgent(), rig.NewGate(t)
	alice, bob := cluster.StartAPI(), cluster.StartAPIAs("service:bob")
	rig.Concurrently(300, 16, func(int) { alice.Start(rig.Steps(gate.Step)) })
	cluster.StartWorker()
	gate.AwaitArrivals(8)

	for range 20 {
		bob.AwaitState(bob.Start(rig.Steps("put done")), rig.Completed)
	}
	wantEqual(t, "slots that the backlog holds", gate.Arrivals(), 8)

	gate.Open()
	rig.Eventually(t, "the backlog has run", func() bool { return cluster.Count("tasks WHERE phase <> 'done'") == 0 })
}

func TestHangingEndpointsLeaveSendersForOthers(t *testing.T) {
	t.Parallel()
	cluster, alice, known := startPair(t, "--callback-concurrency=20", "--callback-timeout=10m")
	bob, bobs := cluster.StartAPIAs("service:bob"), cluster.NewReceiverFor("service:bob")
	wantDelivered(t, known, 0, startTasks(alice, known, 1)...)

	hanging := make([]*rig.Receiver, 10)
	for i := range hanging {
		hanging[i] = cluster.NewReceiver()
		defer hanging[i].Hold(func(rig.Callback) bool { return true })()
		startTasks(alice, hanging[i], 20)
	}
	held := func() (requests int) {
		for _, receiver := range hanging {
			requests += len(receiver.All())
		}
		return requests
	}
	rig.Eventually(t, "the hanging endpoints hold their share", func() bool { return held() >= 16 })

	wantDelivered(t, bobs, 0, startTasks(bob, bobs, 30)...)
	wantDelivered(t, known, 0, startTasks(alice, known, 30)...)
	wantEqual(t, "senders that they hold", held(), 16)
}
