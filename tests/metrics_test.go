package tests

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

const withMetrics = "--admin-bind=127.0.0.1:0"

var (
	seriesLine = regexp.MustCompile(`(?m)^postrider_(\S+) (\S+)$`)
	labelPair  = regexp.MustCompile(`(\w+)="([^"]*)"`)
	metricName = regexp.MustCompile(`\bpostrider_\w+`)
)

// scrape reads a process's /metrics, with no credential.
func scrape(t *testing.T, p *rig.Process) string {
	t.Helper()
	address := regexp.MustCompile(` admin=(\S+)`).FindStringSubmatch(p.Log())[1]
	reply := rig.NewClient(t, func() string { return address }, "").WithHeader("Authorization", "").WithHeader("Connection", "close").Do(http.MethodGet, "/metrics", "")
	wantEqual(t, "the status of /metrics", reply.Status, http.StatusOK)
	return reply.Body
}

// series maps a name with its labels, and without "postrider_", to a value.
type series map[string]float64

func seriesOf(t *testing.T, p *rig.Process) series {
	t.Helper()
	found := series{}
	for _, match := range seriesLine.FindAllStringSubmatch(scrape(t, p), -1) {
		found[match[1]] = must(strconv.ParseFloat(match[2], 64))(t)
	}
	return found
}

// awaitSeries waits until each process has shown all these values in one scrape.
func awaitSeries(t *testing.T, want series, processes ...*rig.Process) (got series) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the last scrape: %v", got)
		}
	}()
	for _, p := range processes {
		rig.Eventually(t, fmt.Sprintf("%s shows %v", p, want), func() bool {
			got = seriesOf(t, p)
			both := maps.Clone(got)
			maps.Copy(both, want)
			return maps.Equal(both, got)
		})
	}
	return got
}

func TestMetricsCountSendsRunsAndAttempts(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, withMetrics).WithAgent()
	api, worker, receiver := cluster.StartAPI(), cluster.StartWorker(), cluster.NewReceiver()
	// Event 1 is delivered at the second attempt, 2 becomes a dead letter, and its stand-in ends the config.
	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		w.WriteHeader([][]int{{400, 200}, {413, 410}}[callback.Sequence-1][callback.Attempt-1])
	})
	theirs := rand.Text()
	send := rig.Send{Skill: rig.Agent, Text: "put " + theirs, MessageID: theirs, TaskID: theirs, ContextID: theirs, Push: receiver.ConfigWith(theirs, theirs)}
	api.Send(send)
	api.Send(send)
	api.Send(rig.Steps("error " + theirs))
	api.Call("SendMessage", rig.Send{Skill: theirs}.Params()).Refused(rig.InvalidParams)
	api.WithToken(theirs).Cancel(theirs)
	api.Call(theirs, nil)
	api.Do(http.MethodGet, "/"+theirs, "")

	awaitSeries(t, series{
		`messages_accepted_total{skill="script"}`:          2,
		`requests_refused_total{reason="invalid_params"}`:  1,
		`requests_refused_total{reason="unauthenticated"}`: 1,
		`attempts_total{outcome="delivered"}`:              0,
		"dead_letters":                                     1,
	}, api.Process)
	awaitSeries(t, series{
		`run_seconds_count{outcome="completed",skill="script"}`: 1,
		`run_seconds_count{outcome="failed",skill="script"}`:    1,
		`attempts_total{outcome="delivered"}`:                   1,
		`attempts_total{outcome="failed"}`:                      1,
		`attempts_total{outcome="dead_letter"}`:                 1,
		`attempts_total{outcome="gone"}`:                        1,
		"attempt_seconds_count":                                 4,
		"dead_letters":                                          1,
	}, worker)

	scraped := scrape(t, api.Process) + scrape(t, worker)
	for _, private := range []string{theirs, cluster.Token, cluster.Principal, "127.0.0.1", "ep_"} {
		wantEqual(t, "/metrics holds "+private, strings.Contains(scraped, private), false)
	}
	wantEqual(t, "/metrics holds a caller's text in any spelling", reveals(scraped, theirs), false)
	for _, line := range seriesLine.FindAllString(scraped, -1) {
		for _, label := range labelPair.FindAllStringSubmatch(line, -1) {
			wantEqual(t, "the labels are bounded in "+line, slices.Contains([]string{"skill", "outcome", "reason", "kind", "le"}, label[1]), true)
		}
	}
	wantEqual(t, "/metrics on the public listener", api.Do(http.MethodGet, "/metrics", "").Status, http.StatusNotFound)

	alerts, manual := string(must(os.ReadFile("../deploy/alerts.yaml"))(t)), string(must(os.ReadFile("../docs/observability.md"))(t))
	served := metricName.FindAllString(scraped, -1)
	for _, name := range metricName.FindAllString(alerts+manual, -1) {
		wantEqual(t, name+", of the alerts or the manual, is served", slices.Contains(served, name), true)
	}
	for _, match := range regexp.MustCompile(`# TYPE (postrider_\w+)`).FindAllStringSubmatch(scraped, -1) {
		wantEqual(t, "the manual has "+match[1], strings.Contains(manual, "`"+match[1]+"`"), true)
	}
}

func TestGaugesFollowABacklogThroughATakeover(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, withMetrics, rig.ShortLease).WithAgent()
	api, receiver, gate := cluster.StartAPI(), cluster.NewReceiver(), rig.NewGate(t)
	release := receiver.Hold(func(rig.Callback) bool { return true })
	send := rig.Steps(gate.Step)
	send.Push = receiver.Config()
	id := api.Start(send)
	cluster.Exec("UPDATE push_configs SET created_at = now() - interval '1 hour'")
	cluster.Exec("UPDATE events SET at = now() - interval '1 hour'")
	rig.Eventually(t, "a reading follows the backdating", func() bool { return seriesOf(t, api.Process)["oldest_undelivered_seconds"] >= 3600 })
	oldest := awaitSeries(t, series{"database_up": 1, "workers": 0, "queue_depth": 1, "running_tasks": 0, "delivery_lag_events": 1}, api.Process)["oldest_undelivered_seconds"]
	wantEqual(t, fmt.Sprint(oldest, " s is the event's age"), oldest >= 3600 && oldest < 3600+rig.Patience.Seconds(), true)

	first := cluster.StartWorker()
	gate.AwaitArrivals(1)
	receiver.Await(id, 1)
	second := cluster.StartWorker()
	awaitSeries(t, series{"workers": 2, "queue_depth": 0, "running_tasks": 1, "delivery_lag_events": 2}, api.Process, second)

	first.Kill()
	gate.Open()
	release()
	awaitSeries(t, series{`takeovers_total{kind="run"}`: 1, `takeovers_total{kind="cursor"}`: 1}, second)
	awaitSeries(t, series{"workers": 1, "running_tasks": 0, "delivery_lag_events": 0, "oldest_undelivered_seconds": 0}, api.Process, second)
}

func TestGaugesShowDeadConfigsAndAreLeftOutWithoutPostgres(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, withMetrics, "--callback-give-up=1s", withSkills(t, "skills: [{id: echo, go: echo}, {id: guarded, go: echo, approval: true}]"))
	proxy, receiver := cluster.NewProxy(), cluster.NewReceiver()
	api, worker := cluster.StartAPI(proxy.Flag), cluster.StartWorker()
	receiver.Answer(rig.Status(http.StatusBadRequest))
	api.Start(rig.Send{Push: receiver.Config()})
	api.Start(rig.Send{Skill: "guarded"})
	awaitSeries(t, series{"dead_configs": 1, "pending_approvals": 1, "delivery_lag_events": 0}, api.Process, worker)

	proxy.Cut()
	_, stale := awaitSeries(t, series{"database_up": 0, `messages_accepted_total{skill="echo"}`: 1}, api.Process)["dead_configs"]
	wantEqual(t, "a stale gauge is served", stale, false)

	// What a caller is not told is in the log, under the id that it is told.
	refused := api.Do(http.MethodGet, "/api/v1/deliveries", "")
	wantEqual(t, "the status", refused.Status, http.StatusServiceUnavailable)
	logged := regexp.MustCompile(`the database is unavailable.* request_id=` + refused.Get("request_id").String() + `\n`)
	rig.Eventually(t, "the cause is logged", func() bool { return logged.MatchString(api.Log()) })
	proxy.Restore()
	awaitSeries(t, series{"database_up": 1, "dead_configs": 1}, api.Process)
}
