package tests

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

func failWhere(match func(rig.Callback) bool) rig.Script {
	return func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		if match(callback) {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}

func awaitParked(t *testing.T, cluster *rig.Cluster, atLeast int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint(atLeast, " cursors are parked"), func() bool {
		return cluster.Count("push_configs WHERE breaker IS NOT NULL") >= atLeast
	})
}

func TestADownEndpointGetsOnlyProbesAndThenItsBacklog(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	cluster.StartWorker()
	receiver.Answer(rig.Status(http.StatusServiceUnavailable))
	ids := startTasks(api, receiver, 300)
	awaitParked(t, cluster, 299)

	before := len(receiver.All())
	ids = append(ids, startTasks(api, receiver, 100)...)
	awaitParked(t, cluster, 399)
	rig.Eventually(t, "two probes have come", func() bool { return len(receiver.All()) >= before+2 })
	if during := len(receiver.All()) - before; during > 10 {
		t.Errorf("%d requests came while the endpoint was down, want only probes", during)
	}

	receiver.Answer(nil)
	wantDelivered(t, receiver, 10, ids...)
	wantEqual(t, "breakers left", cluster.Count("breakers"), 0)
}

// Probes alone would take many minutes to find the one task in the middle.
func TestAReceiverThatComesBackWantingFewTasksGetsThem(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	receiver.Answer(rig.Status(http.StatusBadGateway))
	startTasks(api, receiver, 60)
	awaitParked(t, cluster, 59)

	wanted := cluster.Strings("SELECT id FROM tasks ORDER BY key OFFSET 30 LIMIT 1")[0]
	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		if callback.TaskID != wanted {
			w.WriteHeader(http.StatusGone)
		}
	})
	wantDelivered(t, receiver, 10, wanted)
}

func TestOneFailingURLDoesNotParkItsNeighbour(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	receiver.Answer(failWhere(func(c rig.Callback) bool { return c.Path == "/bad" }))
	for range 60 {
		api.Start(rig.Send{Push: rig.Object{"url": receiver.URL + "/bad"}})
	}
	awaitParked(t, cluster, 59)
	cluster.Exec("UPDATE breakers SET probe_at = 'infinity'") // so no probe can be what delivers

	wantDelivered(t, receiver, 0, startTasks(api, receiver, 20)...)
	wantEqual(t, "breakers on the whole endpoint", cluster.Count("breakers WHERE url = ''"), 0)
}

func TestOneFailingTaskDoesNotParkOthersAtItsURL(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	var poison atomic.Value
	receiver.Answer(failWhere(func(c rig.Callback) bool {
		poison.CompareAndSwap(nil, c.TaskID)
		return poison.Load() == c.TaskID
	}))
	startTasks(api, receiver, 1)
	awaitParked(t, cluster, 1)
	cluster.Exec("UPDATE breakers SET probe_at = 'infinity'")
	wantDelivered(t, receiver, 0, startTasks(api, receiver, 1)...)
}

func TestParkedConfigsDieInTheEnd(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t, "--callback-give-up=3s")
	receiver.Answer(rig.Status(http.StatusBadGateway))
	startTasks(api, receiver, 50)
	rig.Eventually(t, "all are dead", func() bool { return cluster.Count("push_configs WHERE state = 'dead'") == 50 })
}

func TestAnEndpointsRateHoldsOverAllWorkers(t *testing.T) {
	t.Parallel()
	const rate, tasks = 40, 30
	cluster := rig.New(t, fmt.Sprint("--endpoint-rate=", rate))
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
	cluster.StartWorker()
	cluster.StartWorker()
	started := cluster.Strings("SELECT now()::text")[0]
	rig.Eventually(t, "each worker has counted the other", func() bool {
		return cluster.Count("workers WHERE seen_at > $1::timestamptz + '2 s'", started) == 2
	})

	began := time.Now()
	wantDelivered(t, receiver, 0, startTasks(api, receiver, tasks)...)
	// Each worker's first request is free.
	if took, least := time.Since(began), (4*tasks-2)*time.Second/rate; took < least {
		t.Errorf("%d callbacks took %v, and the rate allows no less than %v", 4*tasks, took, least)
	}
}

// One sender parks one cursor at a time, so the backlog lasts many round trips.
func TestAProbeGoesAheadOfABacklogThatIsStillToBeParked(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, "--endpoint-concurrency=1")
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
	ids := startTasks(api, receiver, 300)
	cluster.Exec(`WITH down AS (
		INSERT INTO breakers (endpoint, url, principal, origin, parks_new, down_since, probe_at, cause)
		SELECT endpoint, '', principal, '', true, now(), now(), '' FROM push_configs LIMIT 1 RETURNING id
	) UPDATE push_configs SET breaker = (SELECT id FROM down), due_at = NULL WHERE task::text = $1`, ids[0])
	cluster.Exec("UPDATE push_configs SET due_at = created_at WHERE due_at IS NOT NULL")
	cluster.Exec("UPDATE tasks SET due_at = 'infinity'") // or their runs would hand the cursors over

	cluster.StartWorker()
	rig.Eventually(t, "each first event is acknowledged", func() bool { return cluster.Count("push_configs WHERE acked = 1") == len(ids) })
	if parked := cluster.Count("push_configs WHERE parked_at IS NOT NULL"); parked > 250 {
		t.Errorf("%d cursors were parked before the probe found the receiver well", parked)
	}
}
