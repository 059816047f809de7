package tests

import (
	"net/http"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// midRun starts a task and has its service send one chunk, if the form has a
// way to. It returns the kinds of the events so far.
func (s *serviceScene) midRun(t *testing.T, skill, form string) (task *serviceTask, call *serviceCall, kinds string) {
	t.Helper()
	task = s.start(t, skill)
	call = task.call(1).open(form)
	task.take(1)
	if form == oneReply {
		return task, call, "task working"
	}
	call.emit(chunkItem("early"))
	task.take(1)
	if form == detached {
		task.awaitDetached()
	}
	return task, call, "task working artifact"
}

func TestHTTPActionsInEachForm(t *testing.T) {
	t.Parallel()
	s := newServiceScene(t)
	inEachForm := func(name string, test func(t *testing.T, form string)) {
		for _, form := range serviceForms {
			t.Run(name+" with "+form, func(t *testing.T) { test(t, form) })
		}
	}
	// They time out while the other cases run.
	var late []*serviceTask
	var lateCalls []*serviceCall
	for _, form := range serviceForms {
		task := s.start(t, "brief")
		late, lateCalls = append(late, task), append(lateCalls, task.call(1).open(form))
	}

	inEachForm("success", func(t *testing.T, form string) {
		task, call, kinds := s.midRun(t, "once", form)
		call.succeed("é late")
		want := `["early","é late"]`
		if form == oneReply {
			want = `["é late"]`
		}
		wantArtifactTexts(t, task.wantLog(kinds+" artifact completed"), want)
		task.wantStarts(1)
	})

	inEachForm("a question and its follow-up", func(t *testing.T, form string) {
		task := s.start(t, "once")
		question, asks := task.text, form
		if form == oneReply {
			asks = ndjsonStream // One reply can answer, but not ask.
		}
		first := task.call(1).open(asks)
		first.emit(statusItem(rig.InputRequired, "which one?"))
		wantEqual(t, "the third event", task.take(2).Kind, "input_required")
		first.awaitHangUp(t)

		task.followUp("once")
		second := task.call(1).open(form)
		wantEqual(t, "the history", second.Get("history.#.parts.0.text").Raw, `["`+question+`","which one?"]`)
		wantEqual(t, "the ids", second.Get("[taskId,contextId,attempt]").Raw, first.Get("[taskId,contextId,attempt]").Raw)
		wantReportRefused(t, first.report(chunkItem("stale")), http.StatusUnauthorized, "token")
		second.succeed("that one")
		wantArtifactTexts(t, task.wantLog("task working input_required submitted working artifact completed"), `["that one"]`)
	})

	inEachForm("cancel", func(t *testing.T, form string) {
		task, call, kinds := s.midRun(t, "again", form)
		wantState(t, task.client.Cancel(task.id).Result(), rig.Canceled)
		call.awaitHangUp(t)
		wantReportRefused(t, call.report(chunkItem("late")), http.StatusConflict, rig.Canceled)
		task.wantLog(kinds + " canceled")
		task.wantStarts(1)
	})

	inEachForm("failure", func(t *testing.T, form string) {
		task, call, kinds := s.midRun(t, "once", form)
		words := "no such page"
		if call.emit(statusItem(rig.Failed, words)); form == oneReply {
			call.answer(http.StatusServiceUnavailable, "text/plain", "an internal detail")
			words = "answered HTTP 503"
		}
		failed := task.wantLog(kinds + " failed")
		wantFailure(t, failed, words)
		wantEqual(t, "the service's error page is shown", strings.Contains(failed.Raw, "internal detail"), false)
		task.wantStarts(1)
	})

	for i, task := range late {
		wantFailure(t, task.wantLog("task working failed"), "timed out")
		lateCalls[i].awaitHangUp(t)
		wantReportRefused(t, lateCalls[i].report(chunkItem("late")), http.StatusConflict, rig.Failed)
	}
}

func TestHTTPActionsWhenTheirWorkerIsKilled(t *testing.T) {
	t.Parallel()
	s := newServiceScene(t, rig.ShortLease)
	var afterwards []func()
	for _, form := range serviceForms {
		for _, skill := range []string{"once", "again"} {
			task, first, kinds := s.midRun(t, skill, form)
			afterwards = append(afterwards, func() {
				t.Logf("the skill %s with %s", skill, form)
				switch {
				case form == detached:
					first.succeed("late")
					wantArtifactTexts(t, task.wantLog(kinds+" artifact completed"), `["early","late"]`)
					task.wantStarts(1)
				case skill == "once":
					wantFailure(t, task.wantLog(kinds+" failed"), "outcome is unknown")
					task.wantStarts(1)
				default:
					second := task.call(2).open(form)
					wantEqual(t, "the attempt", second.Get("attempt").Int(), 2)
					wantReportRefused(t, first.report(chunkItem("stale")), http.StatusUnauthorized, "replaced")
					if second.succeed("second"); form != oneReply {
						kinds += " task" // the snapshot without the first run's output
					}
					wantArtifactTexts(t, task.wantLog(kinds+" artifact completed"), `["second"]`)
					task.wantStarts(2)
				}
			})
		}
	}
	s.worker.Restart()
	for _, check := range afterwards {
		check()
	}
}

func TestWhatAServiceMayAnswer(t *testing.T) {
	t.Parallel()
	s := newServiceScene(t, "--max-request-size=64KiB", "--max-task-events=20")
	neighbour, neighbourCall, _ := s.midRun(t, "once", ndjsonStream)

	for _, c := range []struct{ name, contentType, body, path, want string }{
		{"JSON", "application/json; charset=utf-8", `{"n":9007199254740993}`, "data", `{"n":9007199254740993}`},
		{"JSON with a byte-order mark", "application/json", "\ufeff[1.10]\r\n", "data", `[1.10]`},
		{"text in another charset", "text/plain; charset=ISO-8859-1", "caf\xe9", "text", `"café"`},
		{"text of no type", "", "plain", "text", `"plain"`},
		{"a last line with no line break", ndjsonStream, "\ufeff" + chunkItem("last"), "text", `"last"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			task := s.start(t, "once")
			task.call(1).answer(http.StatusOK, c.contentType, c.body)
			wantEqual(t, "the part", task.wantLog("task working artifact completed").Get("artifacts.0.parts.0."+c.path).Raw, c.want)
		})
	}

	huge, good := strings.Repeat("x", 70<<10), chunkItem("kept")+"\n"
	for _, c := range []struct {
		name              string
		status            int
		contentType, body string
		kept              int
		words             string
	}{
		{"an empty reply", 200, "application/json", " \n", 0, "answered with nothing"},
		{"an empty stream", 200, sseStream, ": only a comment\n\n", 0, "answered with nothing"},
		{"no content", 204, "", "", 0, "HTTP 204"},
		{"a redirect", 307, "", "", 0, "HTTP 307"},
		{"a refusal", 400, "", "", 0, "HTTP 400"},
		{"broken JSON", 200, "application/json", `{"a":`, 0, "not valid"},
		{"JSON that is too deep", 200, "application/json", strings.Repeat("[", 200) + strings.Repeat("]", 200), 0, "nested"},
		{"an image", 200, "image/png", "\x89PNG", 0, "image/png"},
		{"bytes as text", 200, "text/plain", "\xff\xfe\x00", 0, "not UTF-8"},
		{"too long a reply", 200, "text/plain", huge, 0, "more than 65536 bytes"},
		{"a line that is not JSON", 200, ndjsonStream, good + "Traceback\n" + good, 1, "not valid"},
		{"a line that is no item", 200, ndjsonStream, good + `{"text":"hi"}`, 1, "exactly one of"},
		{"an unknown state", 200, ndjsonStream, good + statusItem("banana", "x"), 1, "state"},
		{"an artifact with no parts", 200, ndjsonStream, good + `{"artifactUpdate":{"artifact":{}}}`, 1, "parts"},
		{"too long a line", 200, ndjsonStream, good + chunkItem(huge), 1, "more than 65536 bytes"},
		{"too long an event", 200, sseStream, "data:" + good + "\n" + strings.Repeat("data: x\n", 40<<10), 1, "more than 65536 bytes"},
		{"too many events", 200, ndjsonStream, strings.Repeat(good, 100), 17, "at most 20 events"},
	} {
		t.Run(c.name, func(t *testing.T) {
			task := s.start(t, "again")
			task.call(1).answer(c.status, c.contentType, c.body)
			wantFailure(t, task.wantLog("task working "+strings.Repeat("artifact ", c.kept)+"failed"), c.words)
			task.wantStarts(1)
		})
	}

	t.Run("a stream that breaks off", func(t *testing.T) {
		task, call, kinds := s.midRun(t, "once", ndjsonStream)
		call.write(`{"artifactUpd`)
		call.breakOff()
		wantFailure(t, task.wantLog(kinds+" failed"), "broke off")
	})
	t.Run("a connection that drops", func(t *testing.T) {
		task := s.start(t, "once")
		task.call(1).breakOff()
		wantFailure(t, task.wantLog("task working failed"), "outcome is unknown")
		task.wantStarts(1)
	})
	t.Run("a passing failure of an idempotent skill", func(t *testing.T) {
		task := s.start(t, "again")
		task.call(1).answer(http.StatusServiceUnavailable, "", "")
		task.call(2).open(oneReply).succeed("second")
		wantArtifactTexts(t, task.wantLog("task working artifact completed"), `["second"]`)
	})
	t.Run("a message alone is the reply", func(t *testing.T) {
		task := s.start(t, "once")
		task.call(1).answer(http.StatusOK, ndjsonStream, `{"message":{"parts":[{"text":"hi"}]}}`)
		wantEqual(t, "the status message", task.client.AwaitState(task.id, rig.Completed).Get("status.message.parts.0.text").String(), "hi")
	})

	neighbourCall.succeed("late")
	neighbour.wantLog("task working artifact artifact completed")
}
