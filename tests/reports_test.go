package tests

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func (c *serviceCall) reportOnce(key, body string) rig.Reply {
	return c.reporter.WithHeader("Idempotency-Key", key).Do(http.MethodPost, "/api/v1/reports", body)
}

func wantReportRefused(t *testing.T, reply rig.Reply, status int, words string) {
	t.Helper()
	if reply.Status != status || !strings.Contains(reply.Get("detail").String(), words) {
		t.Errorf("want HTTP %d with a detail that mentions %q, got %s", status, words, reply)
	}
}

func TestReports(t *testing.T) {
	t.Parallel()
	s := newServiceScene(t, "--max-request-size=64KiB")
	done := statusItem(rig.Completed, "done")

	t.Run("a token is for one task, and for nothing else", func(t *testing.T) {
		task, call, kinds := s.midRun(t, "once", detached)
		other, otherCall, _ := s.midRun(t, "once", detached)
		raw := func(c *serviceCall) []byte {
			token, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(c.Get("reportToken").String(), "rpt_"))
			rig.Check(t, err)
			return token
		}
		spliced := "rpt_" + base64.RawURLEncoding.EncodeToString(slices.Concat(raw(otherCall)[:16], raw(call)[16:]))
		for _, token := range []string{spliced, "rpt_", "", s.cluster.Token} {
			wantReportRefused(t, task.client.WithToken(token).Do(http.MethodPost, "/api/v1/reports", done), http.StatusUnauthorized, "report token")
		}
		wantEqual(t, "GetTask with a report token", call.reporter.Call("GetTask", rig.Object{"id": task.id}).Status, http.StatusUnauthorized)

		call.emit(fmt.Sprintf(`{"statusUpdate":{"taskId":%q,"status":{"state":%q}}}`, other.id, rig.Completed))
		task.wantLog(kinds + " completed")
		wantState(t, task.client.Task(other.id), rig.Working)
	})

	t.Run("a key commits once, also in a race and after the end", func(t *testing.T) {
		task, call, kinds := s.midRun(t, "once", detached)
		rig.Concurrently(24, 24, func(i int) { call.reportOnce(fmt.Sprint(i%2), chunkItem("a")+"\n"+chunkItem("b")).Result() })
		rig.Concurrently(12, 12, func(int) { call.reportOnce("end", done).Result() })
		call.reportOnce("0", chunkItem("a")).Result()
		wantReportRefused(t, call.reportOnce("new", chunkItem("c")), http.StatusConflict, rig.Completed)
		wantReportRefused(t, call.report(done), http.StatusConflict, rig.Completed)
		wantArtifactTexts(t, task.wantLog(kinds+strings.Repeat(" artifact", 4)+" completed"), `["early","a","b","a","b"]`)

		other, otherCall, kinds := s.midRun(t, "once", detached)
		otherCall.reportOnce("end", done).Result()
		other.wantLog(kinds + " completed")
	})

	t.Run("racing reports without a key all count", func(t *testing.T) {
		task := s.start(t, "once")
		call := task.call(1).open(detached)
		rig.Concurrently(30, 30, func(int) { call.emit(chunkItem("a")) })
		call.emit(done)
		task.wantLog("task working " + strings.Repeat("artifact ", 30) + "completed")
	})

	t.Run("progress before the 202", func(t *testing.T) {
		task := s.start(t, "once")
		call := task.call(1)
		call.report(chunkItem("early")).Result()
		call.open(detached)
		task.awaitDetached()
		call.succeed("late")
		wantArtifactTexts(t, task.wantLog("task working artifact artifact completed"), `["early","late"]`)
	})

	t.Run("the end before the 202", func(t *testing.T) {
		task := s.start(t, "again")
		call := task.call(1)
		call.report("[" + chunkItem("early") + "," + done + "]").Result()
		call.open(detached).awaitHangUp(t)
		task.wantLog("task working artifact completed")
		task.wantStarts(1)
	})

	t.Run("a task that waits for input takes none", func(t *testing.T) {
		task, call, _ := s.midRun(t, "once", detached)
		call.emit(statusItem(rig.InputRequired, "which one?"))
		wantReportRefused(t, call.report(done), http.StatusConflict, "has ended")
		wantState(t, task.client.Task(task.id), rig.InputRequired)
	})

	t.Run("a bad report changes nothing", func(t *testing.T) {
		task, call, kinds := s.midRun(t, "once", detached)
		good := chunkItem("dropped") + "\n"
		for body, words := range map[string]string{
			"": "must hold", "[]": "must hold", "null": "exactly one of", good + "{": "invalid JSON",
			good + `{"task":{"id":"x"}}`: "exactly one of", done + good: "nothing may follow",
		} {
			wantReportRefused(t, call.reportOnce("key", body), http.StatusBadRequest, words)
		}
		wantReportRefused(t, call.report(chunkItem(strings.Repeat("x", 70<<10))), http.StatusRequestEntityTooLarge, "65536")
		call.reportOnce("key", done).Result()
		task.wantLog(kinds + " completed")
	})
}

// In `postrider serve`, reports and the run's own writes meet in one process.
func TestReportsThatRaceTheirRun(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	service := newPuppetService(t, cluster)
	service.Start()
	both := cluster.Connect(cluster.Launch("postrider serve", "--actions="+rig.WriteFile(t, fmt.Sprintf(serviceSkills, service.URL))))
	s := &serviceScene{cluster: cluster, api: both, service: service, receiver: cluster.NewReceiver()}
	task := s.start(t, "once")
	call := task.call(1).open(ndjsonStream)
	rig.Concurrently(200, 8, func(int) {
		call.emit(chunkItem("streamed"))
		call.report(chunkItem("reported")).Result()
	})
	call.succeed("last")
	task.wantLog("task working " + strings.Repeat("artifact ", 401) + "completed")
}

func TestADetachedTaskOutlivesEveryProcess(t *testing.T) {
	t.Parallel()
	s := newServiceScene(t, rig.ShortLease)
	task, call, kinds := s.midRun(t, "once", detached)
	silent := s.start(t, "brief")
	silent.call(1).open(detached)
	silent.awaitDetached()

	s.worker.Kill()
	s.api.Kill()
	s.api.Restart()
	task.resume()
	silent.resume()
	call.emit(chunkItem("with no worker"))
	s.worker.Restart()

	wantFailure(t, silent.wantLog("task working failed"), "timed out")
	call.succeed("late")
	wantArtifactTexts(t, task.wantLog(kinds+" artifact artifact completed"), `["early","with no worker","late"]`)
	task.wantStarts(1)
	silent.wantStarts(1)
}
