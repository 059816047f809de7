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

// The read that fails would have found only a chunk, which a 0.3 config skips.
// So no success follows that could clear the failure.
func TestAFailedReadDoesNotStrandAConfigThatSkipsEvents(t *testing.T) {
	t.Parallel()
	cluster, gate := rig.New(t, "--callback-timeout=10m").WithAgent(), rig.NewGate(t)
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
	release := receiver.Hold(func(c rig.Callback) bool { return c.Sequence == 2 })
	before := rig.NewGate(t)
	send := rig.Steps(before.Step, "put draft", gate.Step)
	send.Push = rig.With(receiver.Config(), rig.Object{"id": hookID})
	id := api.Start(send)
	cluster.Exec("UPDATE push_configs SET v03 = true")
	cluster.StartWorker()
	rig.Eventually(t, "event 2 is under way", func() bool { return len(receiver.All()) == 2 })
	before.Open()
	awaitDelivery(t, api.Client, id, `["active",1,2]`)

	cluster.Exec("ALTER TABLE events RENAME TO hidden")
	release()
	cluster.AwaitAttempt(id, "could not be read")
	cluster.Exec("ALTER TABLE hidden RENAME TO events")
	rig.Eventually(t, "the chunk is skipped", func() bool { return cluster.Count("push_configs WHERE acked = 3") == 1 })

	gate.Open()
	awaitDelivery(t, api.Client, id, `["active",4,0]`)
	wantEqual(t, "event.attempt", attemptsOf(receiver.All()), "1.1 2.1 4.1 ")
}

// Both configs have the same task, id and fence, and a sender each.
func TestAConfigMadeAgainKeepsItsSenderWhenTheOldOneEnds(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t, "--callback-timeout=10m")
	old := cluster.NewReceiver()
	all := func(rig.Callback) bool { return true }
	releaseOld, release := old.Hold(all), receiver.Hold(all)
	id, witness := api.Send(rig.Send{}).Get("id").String(), startWithHook(api.Client, cluster.NewReceiver().Config())
	awaitDelivery(t, api.Client, witness, `["active",4,0]`)
	api.CreateConfig(id, rig.With(old.Config(), rig.Object{"id": "again"})).Result()
	old.Await(id, 1)
	api.Call("DeleteTaskPushNotificationConfig", rig.Object{"taskId": id, "id": "again"}).Result()
	api.CreateConfig(id, rig.With(receiver.Config(), rig.Object{"id": "again"})).Result()
	receiver.Await(id, 1)
	releaseOld()

	cluster.Exec("UPDATE push_configs SET holder = (SELECT id FROM workers), acked = 3 WHERE id <> 'again'")
	awaitDelivery(t, api.Client, witness, `["active",4,0]`) // so cursors with no sender have been freed
	release()
	rig.Eventually(t, "nothing is owed", func() bool { return cluster.Count("push_configs WHERE acked < head") == 0 })
	wantEqual(t, "callbacks", len(receiver.Of(id)), 1)
}
