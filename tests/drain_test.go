package tests

import (
	"syscall"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// longLease outlasts every wait, so work moves on only if it is handed over.
const longLease = "--lease=5m"

func TestATerminatedWorkerHandsOverWhatItHolds(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, longLease, patientCallbacks)
	api, leaving, receiver := cluster.StartAPI(), cluster.StartWorker(), cluster.NewReceiver()
	held, _ := holdMidDelivery(api, receiver)
	cluster.StartWorker()

	ids := make([]string, 300)
	rig.Concurrently(len(ids), 16, func(i int) {
		if i == len(ids)/2 {
			leaving.Signal(syscall.SIGTERM)
		}
		ids[i] = api.Start(rig.Send{Push: receiver.Config()})
	})

	wantEqual(t, "exit status", leaving.Wait(), 0)
	wantTakenOver(t, receiver, held)
	wantRecovered(t, api, receiver, ids...)
	wantEqual(t, "heartbeats", cluster.Count("workers"), 1)
}

func TestATerminatedAPIAnswersItsWaitingClients(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api, send := cluster.StartAPI(), rig.Send{MessageID: "waiting"}
	failure := make(chan error, 1)
	go func() {
		_, err := api.Try(t.Context(), "SendMessage", send.Params())
		failure <- err
	}()
	rig.Eventually(t, "the task is stored", func() bool { return cluster.Count("tasks") == 1 })

	wantEqual(t, "exit status", api.Terminate(), 0)
	if err := <-failure; err != nil {
		t.Errorf("the blocking send got no reply: %v", err)
	}

	api.Restart()
	cluster.StartWorker()
	wantEqual(t, "the repeated send", api.Send(send).Get("status.state").String(), rig.Completed)
	wantEqual(t, "tasks", cluster.Count("tasks"), 1)
}
