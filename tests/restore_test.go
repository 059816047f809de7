package tests

import (
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/postrider/postrider/internal/pgtest"
	"github.com/postrider/postrider/tests/rig"
)

// runToSuccess runs a program on the PATH or at a path, and stops the test unless it exits with 0.
func runToSuccess(t *testing.T, program string, args ...string) {
	t.Helper()
	if status := rig.Launch(t, program, args).Wait(); status != 0 {
		t.Fatalf("%s exited with %d", program, status)
	}
}

func TestARestoredDumpDeliversWhatWasPending(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, rig.ShortLease, patientCallbacks)
	api, worker := cluster.StartAPI(), cluster.StartWorker()
	slow, down := cluster.NewReceiver(), cluster.NewReceiver()
	release := slow.Hold(func(c rig.Callback) bool { return c.Sequence == 3 })
	down.Answer(rig.Status(http.StatusServiceUnavailable))

	inFlight, retrying := startTasks(api, slow, 5), startTasks(api, down, 5)
	for i := range 5 {
		slow.Await(inFlight[i], 3)
		cluster.AwaitAttempt(retrying[i], "503")
		api.AwaitState(inFlight[i], rig.Completed)
		api.AwaitState(retrying[i], rig.Completed)
	}
	worker.Kill() // The dump has its heartbeat and its claims, as that of a live service would.
	queued := rig.Send{MessageID: "queued", Push: down.ConfigWith("token", "credentials")}
	queuedID := api.Start(queued)

	dump, restored := filepath.Join(t.TempDir(), "postrider.dump"), pgtest.URL(t)
	runToSuccess(t, "pg_dump", "--format=custom", "--file="+dump, cluster.DatabaseURL)
	api.Kill()
	runToSuccess(t, "pg_restore", "--no-owner", "--single-transaction", "--dbname="+restored, dump)

	release()
	down.Answer(nil)
	api = cluster.StartAPI("--postgres-url=" + restored)
	cluster.StartWorker("--postgres-url=" + restored)

	wantDelivered(t, slow, 1, inFlight...)
	wantDelivered(t, down, 0, queuedID)
	for _, id := range retrying {
		down.AwaitLog(id, rig.EchoLog)
	}
	for _, callback := range slices.Concat(slow.All(), down.All()) {
		wantEqual(t, "credentials", callback.Header.Get("Authorization"), "Bearer credentials")
	}
	wantEqual(t, "the task of a repeated message", api.Start(queued), queuedID)
	wantDelivered(t, slow, 0, startTasks(api, slow, 1)...)
}
