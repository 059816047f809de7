package tests

import (
	"context"
	"net/http"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// The sender was told of two events, and is waiting for the answer to the
// second when the task fails. No append or job follows.
func TestAFailureReachesOpenStreamsAndASenderThatSeemsCaughtUp(t *testing.T) {
	t.Parallel()
	cluster, gate := rig.New(t, "--callback-timeout=10m").WithAgent(), rig.NewGate(t)
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
	cluster.StartWorker()
	release := receiver.Hold(func(c rig.Callback) bool { return c.Sequence == 2 })
	send := rig.Steps(gate.Step, "fail because")
	send.Push = receiver.Config()
	sending := api.Stream(send)
	id := sending.Take(2)[0].Get("task.id").String()
	watching := api.Subscribe(id)
	watching.Take(1)
	receiver.Await(id, 2)

	gate.Open()
	wantEqual(t, "the sender's stream", sending.Rest().String(), "3:failed")
	wantEqual(t, "the subscription", watching.Rest().String(), "3:failed")
	release()
	wantEqual(t, "repeats", receiver.AwaitLog(id, []string{"task", "working", "failed"}), 0)
}

func TestRetentionSeesAnEndpointThatIsBeingResumed(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t, "--callback-give-up=1ms", "--callback-timeout=10m", "--lease=1m", "--retention=10m")
	receiver.Answer(rig.Status(http.StatusForbidden))
	id := startWithHook(api.Client, receiver.Config())
	endpoint := awaitDelivery(t, api.Client, id, `["dead",0,4]`).Get("endpoint_id").String()
	receiver.Answer(nil)

	proxy := cluster.NewProxy()
	slow, stall := cluster.StartAPI(proxy.Flag), proxy.StallAfter("stuck AS MATERIALIZED")
	resuming, resumed := context.WithCancel(t.Context())
	go func() {
		defer resumed()
		wantEqual(t, "the resume", slow.Do(http.MethodPost, "/api/v1/endpoints/"+endpoint+"/resume", "").Body, `{"resumed":1}`)
	}()
	rig.Eventually(t, "the resume is about to commit", stall.Caught)
	cluster.Exec("UPDATE tasks SET updated_at = now() - interval '1 h'")
	cluster.Exec("SELECT enqueue('retention', '{}')")
	rig.Eventually(t, "retention waits for it", func() bool {
		return cluster.Count("pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'") > 0
	})
	stall.Release()
	<-resuming.Done()
	wantDelivered(t, receiver, 2, id)
}
