package tests

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

// patientCallbacks keeps an attempt that a test holds from timing out.
const patientCallbacks = "--callback-timeout=10m"

// wantRecovered checks echo tasks whose worker was lost. A run that started
// again has a longer log, but the same outcome.
func wantRecovered(t *testing.T, api *rig.API, receiver *rig.Receiver, ids ...string) {
	t.Helper()
	for _, id := range ids {
		repeats := receiver.AwaitLog(id, nil)
		kinds := receiver.Of(id).Firsts().Kinds()
		if repeats > 1 || !slices.Contains(kinds, "artifact") || kinds[len(kinds)-1] != "completed" {
			t.Errorf("task %s: want an artifact, completed and at most one repeat, got %v", id, receiver.Of(id))
		}
		wantEqual(t, "the artifacts of "+id, api.Task(id).Get("artifacts.#.parts.#.text").Raw, `[["hello"]]`)
	}
}

// holdMidDelivery starts a task whose second event stays in flight, the first
// time that it is sent, until release is called.
func holdMidDelivery(api *rig.API, receiver *rig.Receiver) (id string, release func()) {
	id = "held"
	release = receiver.Hold(func(c rig.Callback) bool { return c.TaskID == id && len(receiver.Of(id)) == 2 })
	api.Start(rig.Send{TaskID: id, Push: receiver.Config()})
	receiver.Await(id, 2)
	api.AwaitState(id, rig.Completed)
	return id, release
}

// wantTakenOver checks that the event that [holdMidDelivery] held came again,
// and that nothing more came under the old fence.
func wantTakenOver(t *testing.T, receiver *rig.Receiver, id string) {
	t.Helper()
	wantEqual(t, "repeats", receiver.AwaitLog(id, rig.EchoLog), 1)
	callbacks := receiver.Of(id)
	if slices.ContainsFunc(callbacks[2:], func(c rig.Callback) bool { return c.Fence <= callbacks[1].Fence }) {
		t.Errorf("want a higher fence from the takeover on, got %v", callbacks)
	}
}

func TestLosingAWorkerUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*rig.Process){"killed": (*rig.Process).Kill, "frozen": (*rig.Process).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := rig.New(t, patientCallbacks)
			api, victim, receiver := cluster.StartAPI(), cluster.StartWorker(), cluster.NewReceiver()
			held, _ := holdMidDelivery(api, receiver)
			cluster.StartWorker()

			ids := make([]string, 1000)
			rig.Concurrently(len(ids), 16, func(i int) {
				if i == len(ids)/2 {
					lose(victim)
				}
				ids[i] = api.Start(rig.Send{Push: receiver.ConfigWith("token", "credentials")})
			})

			for _, id := range append(ids, held) {
				receiver.AwaitEnd(id)
			}
			if victim.Running() {
				victim.Thaw()
				rig.Eventually(t, "the thawed worker is back", func() bool { return cluster.Count("workers") == 2 })
				wantEqual(t, "its exit status", victim.Terminate(), 0)
			}

			wantTakenOver(t, receiver, held)
			wantRecovered(t, api, receiver, ids...)
		})
	}
}

// The bound is the promise of the default lease, not a measure of speed.
func TestWhatADeadWorkerHeldMovesOnWithinTwentySeconds(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, patientCallbacks)
	api, victim, receiver := cluster.StartAPI(), cluster.StartWorker(), cluster.NewReceiver()
	id, _ := holdMidDelivery(api, receiver)
	cluster.StartWorker()

	victim.Kill()
	killed := time.Now()

	wantTakenOver(t, receiver, id)
	if gap := receiver.Of(id)[2].At.Sub(killed); gap > 20*time.Second {
		t.Errorf("delivery moved on after %s", gap)
	}
}

func TestWithNoWorkerSendsWait(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()

	ids := startTasks(api, receiver, 50)
	api.Restart()

	if reply := api.Do(http.MethodGet, "/ready", ""); reply.Status != http.StatusServiceUnavailable || !strings.Contains(reply.Body, "worker") {
		t.Errorf("/ready: want a 503 that names the cause, got %s", reply)
	}
	wantEqual(t, "/healthz", api.Do(http.MethodGet, "/healthz", "").Status, http.StatusOK)
	for _, id := range ids {
		wantEqual(t, "state", api.Task(id).Get("status.state").String(), "TASK_STATE_SUBMITTED")
	}
	wantEqual(t, "callbacks", len(receiver.All()), 0)

	cluster.StartWorker()
	wantDelivered(t, receiver, 0, ids...)
	wantEqual(t, "/ready", api.Do(http.MethodGet, "/ready", "").Result().Get("status").String(), "ready")
}

func TestEverythingCarriesOnAfterPostgresWasAway(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, rig.ShortLease, patientCallbacks)
	proxy, receiver := cluster.NewProxy(), cluster.NewReceiver()
	api := cluster.StartAPI(proxy.Flag)
	cluster.StartWorker(proxy.Flag)
	id, release := holdMidDelivery(api, receiver)

	proxy.Cut()
	release()
	onEachBinding(t, api, func(t *testing.T, client *rig.Client) {
		reply := client.Call("SendMessage", rig.Send{}.Params())
		if reply.OK() || regexp.MustCompile(`(?i)127\.0\.0\.1|sqlstate|select |insert |postrider_test|\.go:|EOF`).MatchString(reply.Body) {
			t.Errorf("want an error that tells nothing of the inside, got %s", reply)
		}
	})
	wantEqual(t, "/ready", api.Do(http.MethodGet, "/ready", "").Status, http.StatusServiceUnavailable)
	rig.Eventually(t, "two leases have passed", func() bool { return cluster.Count("workers WHERE seen_at > now() - interval '4s'") == 0 })
	wantEqual(t, "callbacks sent while the cursor could not be committed", len(receiver.Of(id)), 2)

	proxy.Restore()
	wantDelivered(t, receiver, 1, id)
	rig.Eventually(t, "the api is ready", func() bool { return api.Do(http.MethodGet, "/ready", "").OK() })
	wantRecovered(t, api, receiver, api.Send(rig.Send{Push: receiver.Config()}).Get("id").String())
}
