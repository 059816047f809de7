package tests

import (
	"net/http"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestRetentionKeepsWhatALiveConfigIsOwed(t *testing.T) {
	t.Parallel()
	cluster, api, healthy := startPair(t, "--retention=1s", "--callback-timeout=10m")
	slow, gone := cluster.NewReceiver(), cluster.NewReceiver()
	release := slow.Hold(func(rig.Callback) bool { return true })
	gone.Answer(rig.Status(http.StatusGone))

	owed := api.Send(rig.Send{Push: slow.Config()}).Get("id").String()
	startTasks(api, gone, 1)
	wantDelivered(t, healthy, 0, startTasks(api, healthy, 600)...)
	rig.Eventually(t, "only one task is left", func() bool { return cluster.Count("tasks") <= 1 })
	wantEqual(t, "the owed task's events", cluster.Count("events"), 4)
	wantEqual(t, "its state", api.Task(owed).Get("status.state").String(), rig.Completed)

	release()
	wantDelivered(t, slow, 0, owed)
	rig.Eventually(t, "it is gone too", func() bool { return cluster.Count("tasks") == 0 })
	for _, table := range []string{"events", "push_configs", "attempts"} {
		wantEqual(t, "rows in "+table, cluster.Count(table), 0)
	}
	api.Call("GetTask", rig.Object{"id": owed}).Refused(rig.TaskNotFound)
}
