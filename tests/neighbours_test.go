package tests

import (
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// The timeout is longer than any wait here, so whatever depends on the hanging
// receiver never finishes, and no clock needs reading.
func TestAHangingReceiverHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	cluster, api, healthy := startPair(t, "--callback-timeout=10m", "--callback-concurrency=16", "--endpoint-concurrency=4")
	hanging := cluster.NewReceiver()
	release := hanging.Hold(func(rig.Callback) bool { return true })
	stuck := startTasks(api, hanging, 1000)
	rig.Eventually(t, "the hanging receiver is full", func() bool { return len(hanging.All()) >= 4 })

	task := api.Send(rig.Send{Push: hanging.Config()})
	wantEqual(t, "a blocking send that reports to it", task.Get("status.state").String(), rig.Completed)
	wantDelivered(t, healthy, 0, startTasks(api, healthy, 50)...)
	wantEqual(t, "requests in flight to it", len(hanging.All()), 4)

	release()
	wantDelivered(t, hanging, 0, stuck...)
}
