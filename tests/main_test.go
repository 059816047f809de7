// Package tests holds black-box tests: they run the real binaries on real
// Postgres and see only what a user or an operator could.
package tests

import (
	"os"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// startPair starts a cluster with one api, one worker and a receiver.
func startPair(t *testing.T, flags ...string) (*rig.Cluster, *rig.API, *rig.Receiver) {
	t.Helper()
	cluster := rig.New(t, flags...)
	api := cluster.StartAPI()
	cluster.StartWorker()
	return cluster, api, cluster.NewReceiver()
}

// onEachBinding runs test once for each JSON binding.
func onEachBinding(t *testing.T, api *rig.API, test func(t *testing.T, client *rig.Client)) {
	t.Helper()
	for _, binding := range rig.Bindings {
		t.Run(string(binding), func(t *testing.T) { test(t, api.Over(t, binding)) })
	}
}

// wantEqual fails the test, and carries on, unless got is want.
func wantEqual[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// startTasks starts n echo tasks that report to the receiver, and returns their ids.
func startTasks(api *rig.API, receiver *rig.Receiver, n int) []string {
	ids := make([]string, n)
	rig.Concurrently(n, 16, func(i int) {
		ids[i] = api.Start(rig.Send{Push: receiver.ConfigWith("token", "credentials")})
	})
	return ids
}

// wantDelivered waits for the whole log of each echo task, in order.
func wantDelivered(t *testing.T, receiver *rig.Receiver, maxRepeats int, ids ...string) {
	t.Helper()
	for _, id := range ids {
		if id == "" {
			t.Fatal("a send failed")
		}
		if repeats := receiver.AwaitLog(id, rig.EchoLog); repeats > maxRepeats {
			t.Errorf("task %s had %d repeats, want at most %d: %v", id, repeats, maxRepeats, receiver.Of(id))
		}
	}
}
