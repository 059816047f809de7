package tests

import (
	"net/http"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// startLoaded starts an api and a worker, and returns once tasks flow through them.
func startLoaded(t *testing.T, cluster *rig.Cluster, flags ...string) (*rig.API, *steadyLoad) {
	t.Helper()
	api := cluster.StartAPI(flags...)
	cluster.StartWorker(flags...)
	load := startSteadyLoad(t, api, cluster.NewReceiver())
	load.awaitProgress()
	return api, load
}

// wantOutage checks that the api answers without Postgres, and asks to try again.
func wantOutage(t *testing.T, api *rig.API) {
	t.Helper()
	reply := api.Call("SendMessage", rig.Send{}.Params())
	wantEqual(t, "the status of a send", reply.Status, http.StatusServiceUnavailable)
	wantEqual(t, "Retry-After", reply.Header.Get("Retry-After"), "1")
	wantEqual(t, "the status of /ready", api.Do(http.MethodGet, "/ready", "").Status, http.StatusServiceUnavailable)
	wantEqual(t, "the status of /healthz", api.Do(http.MethodGet, "/healthz", "").Status, http.StatusOK)
}

func awaitReadiness(t *testing.T, api *rig.API, words string) {
	t.Helper()
	rig.Eventually(t, "/ready says "+words, func() bool { return strings.Contains(api.Do(http.MethodGet, "/ready", "").Body, words) })
}

func awaitLogged(t *testing.T, process *rig.Process, words string) {
	t.Helper()
	rig.Eventually(t, process.String()+" logs "+words, func() bool { return strings.Contains(process.Log(), words) })
}

// wantCarriesOn checks that nothing was lost, and that no part was left behind:
// sweeps would hide it if River no longer fetched its jobs.
func wantCarriesOn(t *testing.T, cluster *rig.Cluster, api *rig.API, load *steadyLoad) {
	t.Helper()
	load.awaitProgress()
	load.finish(cluster)
	awaitReadiness(t, api, `"status":"ready"`)
	wantState(t, api.Send(rig.Send{}), rig.Completed)
	rig.Eventually(t, "River has fetched every job", func() bool { return cluster.Count("river_job WHERE state = 'available'") == 0 })
}

func TestWorkCarriesOnThroughARestartAndACrashOfPostgres(t *testing.T) {
	t.Parallel()
	database := rig.NewPostgres(t)
	cluster := rig.NewOn(t, database.URL())
	api, load := startLoaded(t, cluster)

	for _, stop := range []func(){database.Stop, database.Crash} {
		load.awaitProgress()
		stop()
		wantOutage(t, api)
		database.Start()
	}
	wantCarriesOn(t, cluster, api, load)
}

func TestAFailoverToASynchronousStandbyLosesNothing(t *testing.T) {
	t.Parallel()
	primary := rig.NewPostgres(t)
	standby := primary.NewStandby()
	// The standby comes first, so taking the first host that answers would fail.
	cluster := rig.NewOn(t, standby.URL(primary))
	api, load := startLoaded(t, cluster)

	primary.Crash()
	wantOutage(t, api)
	standby.Promote()
	wantCarriesOn(t, cluster, api, load)
}

func TestWorkCarriesOnWhenPostgresDropsItsSessions(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api, load := startLoaded(t, cluster)

	for range 4 {
		load.awaitProgress()
		if cluster.Exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND application_name LIKE 'postrider%'`) == 0 {
			t.Fatal("found no session to drop")
		}
	}
	wantCarriesOn(t, cluster, api, load)
}

func TestWorkCarriesOnAfterConnectionsFallSilent(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	proxy := cluster.NewProxy()
	api, load := startLoaded(t, cluster, proxy.Flag)

	proxy.BlackHole()
	wantOutage(t, api)
	proxy.Restore()
	wantCarriesOn(t, cluster, api, load)
}

// wantWakeUps checks all that a notification hastens: a blocking send, a stream, a cancel and callbacks.
func wantWakeUps(t *testing.T, cluster *rig.Cluster, api *rig.API) {
	t.Helper()
	wantState(t, api.Send(rig.Steps("say hello")), rig.Completed)

	gate, receiver := rig.NewGate(t), cluster.NewReceiver()
	id := api.Start(rig.Steps(gate.Step))
	gate.AwaitArrivals(1)
	stream := api.Subscribe(id)
	stream.Take(1)
	api.CreateConfig(id, receiver.Config()).Result()
	api.Cancel(id).Result()

	gate.AwaitInterrupt()
	events, callbacks := stream.Rest(), receiver.AwaitEnd(id)
	wantEqual(t, "the stream's last event", events[len(events)-1].Kind, "canceled")
	wantEqual(t, "the last callback", callbacks[len(callbacks)-1].Get("*.status.state").String(), rig.Canceled)
}

func TestLostNotificationsCostOnlyTime(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t).WithAgent()
	// A function that does nothing hides Postgres's own, from River too.
	cluster.Exec("CREATE FUNCTION public.pg_notify(text, text) RETURNS void LANGUAGE plpgsql AS 'BEGIN END'")
	cluster.Exec("DO $$BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = public, pg_catalog', current_database()); END$$")
	api, worker := cluster.StartAPI(), cluster.StartWorker()

	wantWakeUps(t, cluster, api)
	awaitLogged(t, api.Process, "notifications are not arriving")
	awaitLogged(t, worker, "notifications are not arriving")
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	database := rig.NewPostgres(t)
	pooler := database.NewPooler("transaction")
	cluster := rig.NewOn(t, database.URL(), "--postgres-url="+pooler)
	direct := "--postgres-listen-url=" + database.URL()

	for _, command := range serverCommands {
		wantRefusal(t, cluster.Launch(command), "pooler in transaction mode", "also give --postgres-listen-url")
	}
	wantRefusal(t, cluster.Launch("api", "--postgres-listen-url="+pooler), "--postgres-listen-url leads to a pooler")

	api, load := startLoaded(t, cluster, direct)
	if strings.Contains(cluster.Logs(), "level=WARN") || strings.Contains(cluster.Logs(), "level=ERROR") {
		t.Errorf("want a quiet log, got:\n%s", cluster.Logs())
	}

	database.Stop()
	wantOutage(t, api)
	database.Start()
	wantCarriesOn(t, cluster, api, load)

	cluster.WithAgent().StartWorker(direct)
	wantWakeUps(t, cluster, cluster.StartAPI(direct))
}

func TestPgBouncerInSessionModeNeedsNoSecondURL(t *testing.T) {
	t.Parallel()
	database := rig.NewPostgres(t)
	cluster := rig.NewOn(t, database.URL(), "--postgres-url="+database.NewPooler("session")).WithAgent()
	cluster.StartWorker()
	wantWakeUps(t, cluster, cluster.StartAPI())
}

func TestAStartWaitsALittleForPostgres(t *testing.T) {
	t.Parallel()
	database := rig.NewPostgres(t)
	cluster := rig.NewOn(t, database.URL())

	wrongPassword := cluster.Launch("api", "--postgres-url="+strings.Replace(database.URL(), "@", "x@", 1))
	wantRefusal(t, wrongPassword, "--postgres-url", "password authentication failed")
	wantEqual(t, "a wrong password is waited for", strings.Contains(wrongPassword.Log(), "waiting"), false)

	database.Crash()
	wantRefusal(t, cluster.Launch("api"), "waiting for Postgres", "--postgres-url", "connection refused")

	early := cluster.Launch("postrider serve")
	awaitLogged(t, early, "waiting for Postgres")
	database.Start()
	wantState(t, cluster.Connect(early).Send(rig.Send{}), rig.Completed)
}

// A Postgres that a whole fleet starts against at once may fail any connection.
func TestAStartOutlastsTheLossOfAnyConnection(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	proxy := cluster.NewProxy()
	for nth, lost := 1, true; lost; nth++ {
		dropped := proxy.Drop(nth)
		worker := cluster.Launch("worker", proxy.Flag).AwaitReady()
		lost = dropped()
		worker.Kill()
		if !lost && nth < 5 {
			t.Fatalf("the start made only %d connections through the proxy", nth-1)
		}
	}
}
