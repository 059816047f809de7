package faults

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

var (
	eventCount = flag.Int64("faults.events", 10_000, "go on until the tasks' logs hold this many events")
	faultCount = flag.Int("faults.count", 16, "how many faults to strike; each 16 hold every kind")
	seed       = flag.Uint64("faults.seed", 1, "the seed of the faults and of the clients' plans")
	trace      = flag.Bool("faults.trace", false, "log each fault as it strikes")
)

const (
	mostClients     = 400
	lease           = 2 * time.Second
	callbackTimeout = 2 * time.Second
	violationsShown = 12

	skills = `
skills:
  - {id: once, go: count}
  - {id: again, go: count, idempotent: true}
`
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func TestPromisesHoldUnderFaults(t *testing.T) {
	r, deck := newRun(t)

	var faultsOver atomic.Bool
	var load sync.WaitGroup
	// A long run needs enough clients to keep the cores busy while many wait out a fault.
	for range min(mostClients, 100+*eventCount/400) {
		load.Go(func() {
			for r.waiting.Err() == nil && (!faultsOver.Load() || r.events.Load() < *eventCount) {
				r.newErrand().perform()
			}
		})
	}
	struck := r.strikeAll(deck)
	faultsOver.Store(true)
	loadOver := make(chan struct{})
	go func() {
		load.Wait()
		close(loadOver)
	}()
	r.until(func() bool { return closed(loadOver) })
	<-loadOver
	loaded := r.now()

	r.awaitDeliveries(false)
	revived := r.now()
	r.dead.set(healthy)
	r.awaitDeliveries(true)

	verdict := Check(r.collect(revived))
	t.Logf("seed %d: load until %.0f s, live receivers served by %.0f s, checked by %.0f s", *seed, loaded.Seconds(), revived.Seconds(), r.now().Seconds())
	report(t, verdict, struck)
}

func report(t *testing.T, v Verdict, struck map[string]int) {
	t.Helper()
	t.Logf("events: %d", v.Events)
	t.Logf("faults: %s", tally(struck))
	t.Logf("tasks: %s; %d runs started again", tally(v.Tasks), v.Reruns)
	t.Logf("callbacks: %d to %d configs, %d of which were deleted; %d refused", v.Callbacks, v.Configs, v.Deleted, v.Refused)
	t.Logf("repeats: %d", v.Repeats)
	broken := map[string]int{}
	for _, violation := range v.Violations {
		promise := fmt.Sprint("promise ", violation.Promise)
		if broken[promise]++; broken[promise] <= violationsShown {
			t.Error(violation)
		}
	}
	t.Logf("violations: %s", tally(broken))
}

// tally gives a sum and its parts, as in "3 (a 1, b 2)".
func tally(counts map[string]int) string {
	sum, parts := 0, []string{}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		sum, parts = sum+counts[name], append(parts, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.TrimSuffix(fmt.Sprintf("%d (%s)", sum, strings.Join(parts, ", ")), " ()")
}

// run is the installation under test, with its clients and receivers.
type run struct {
	t         *testing.T
	began     time.Time
	postgres  *rig.Postgres
	cluster   *rig.Cluster
	journal   string
	apis      []*rig.API
	streams   *http.Client
	receivers []*receiver
	// dead hangs until all else is done.
	dead *receiver

	// events counts those of logs that were read to their end. progress rises
	// with each event that a stream or a receiver takes.
	events, progress atomic.Int64
	// waiting ends when the run has stalled, and what is missing is left to the checker.
	waiting context.Context
	giveUp  context.CancelFunc

	inboxes sync.Map // by token
	mu      sync.Mutex
	errands []*errand
}

func newRun(t *testing.T) (*run, []fault) {
	t.Helper()
	r := &run{t: t, postgres: rig.NewPostgres(t, "shared_buffers=256MB"), journal: rig.WriteFile(t, "")}
	r.waiting, r.giveUp = context.WithCancel(t.Context())
	r.streams = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: mostClients}}
	r.cluster = rig.NewOn(t, r.postgres.URL(), "--actions="+rig.WriteFile(t, skills),
		fmt.Sprint("--lease=", lease), fmt.Sprint("--callback-timeout=", callbackTimeout))
	r.cluster.Env = []string{"FAULTS_JOURNAL=" + r.journal}

	start := func(role string) *victim {
		proxy := r.cluster.NewProxy()
		return &victim{proxy: proxy, process: r.cluster.Launch("./tests/faults/agent "+role, proxy.Flag).AwaitReady()}
	}
	apis, workers := []*victim{start("api"), start("api")}, []*victim{start("worker"), start("worker"), start("worker")}
	for _, api := range apis {
		r.apis = append(r.apis, r.cluster.Connect(api.process))
	}
	var receivers []*victim
	for i := range 4 {
		r.receivers = append(r.receivers, r.newReceiver())
		receivers = append(receivers, &victim{receiver: r.receivers[i]})
	}
	r.dead = r.newReceiver()
	r.dead.set(hanging)
	r.began = time.Now()
	return r, r.deck(apis, workers, receivers)
}

func (r *run) now() time.Duration { return time.Since(r.began) }

func (r *run) newErrand() *errand {
	r.mu.Lock()
	defer r.mu.Unlock()
	number := len(r.errands) + 1
	e := &errand{run: r, dice: rand.New(rand.NewPCG(*seed, uint64(number))), task: Task{MessageID: fmt.Sprint("m", number)}}
	r.errands = append(r.errands, e)
	return e
}

// until waits for as long as events keep coming, and reports whether done came true.
func (r *run) until(done func() bool) bool {
	seen, since := r.progress.Load(), time.Now()
	for ; !done(); time.Sleep(50 * time.Millisecond) {
		if now := r.progress.Load(); now != seen {
			seen, since = now, time.Now()
		} else if r.waiting.Err() != nil {
			return false
		} else if time.Since(since) > rig.Patience {
			r.t.Errorf("the run stalled: no event has come for %s", rig.Patience)
			r.giveUp()
		}
	}
	return true
}

// awaitDeliveries waits for the configs of the dead receiver, or for all others.
func (r *run) awaitDeliveries(doomed bool) {
	for _, e := range r.errands {
		for _, box := range e.inboxes {
			if box.config.Doomed == doomed {
				r.until(box.settled)
			}
		}
	}
}

// collect adds to the errands' records what the executors noted, and what GetTask and Postgres say now.
func (r *run) collect(revived time.Duration) Records {
	journal, err := os.ReadFile(r.journal)
	rig.Check(r.t, err)
	starts := map[string][]string{}
	for line := range strings.Lines(string(journal)) {
		message, run, _ := strings.Cut(strings.TrimSpace(line), " ")
		starts[message] = append(starts[message], run)
	}
	r.cluster.DB.Reset() // Its connections may date from before a crash.
	stored := map[string]int{}
	for _, row := range r.cluster.Strings("SELECT id || ' ' || (SELECT count(*) FROM events WHERE task = key) FROM tasks") {
		id, count, _ := strings.Cut(row, " ")
		stored[id], _ = strconv.Atoi(count)
	}

	rig.Concurrently(len(r.errands), 8, func(i int) {
		if e := r.errands[i]; len(e.task.IDs) > 0 {
			if reply := r.apis[i%2].Call("GetTask", rig.Object{"id": e.id()}); e.accept("GetTask", reply) {
				e.task.Final, e.task.Stored = new(readTask(reply.Result())), stored[e.id()]
			}
		}
	})
	records := Records{Revived: revived}
	for _, e := range r.errands {
		e.task.Starts = starts[e.task.MessageID]
		for _, box := range e.inboxes {
			box.mu.Lock()
			e.task.Configs = append(e.task.Configs, new(box.config))
			box.mu.Unlock()
		}
		for _, id := range e.task.IDs {
			delete(stored, id)
		}
		records.Tasks = append(records.Tasks, &e.task)
	}
	records.Strays = slices.Sorted(maps.Keys(stored))
	return records
}
