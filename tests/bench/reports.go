package main

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

// measureReports goes round the detached tasks, with one report for each. The
// clock runs from the first report to the last callback.
func measureReports(r *run) {
	const rounds, opening = 40, 2 // The opening is the task, and "working".
	n := r.size(2000)
	tokens := make(chan string, n)
	s := newServiceStage(r, func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // A broken one gives a token that is refused.
		tokens <- gjson.GetBytes(body, "reportToken").String()
		w.WriteHeader(http.StatusAccepted)
	})
	s.events = opening + rounds
	s.startReceiver()
	s.drive(s.api.URL(), n, func(c *connection, i int) {
		s.timeCall(c, "SendMessage", rig.Send{Skill: serviceSkill, ReturnImmediately: true, Push: s.pushConfig(strconv.Itoa(i))}.Params())
	})
	rig.Eventually(s, "every task is detached and its opening delivered", func() bool {
		return s.cluster.Count("tasks WHERE phase = 'detached'") == n && s.cluster.Count("push_configs WHERE acked = $1", opening) == n
	})
	headers := make([]string, n)
	for i := range headers {
		headers[i] = "Content-Type: application/json\r\nAuthorization: Bearer " + <-tokens + "\r\n"
	}

	item := fmt.Sprintf(`{"artifactUpdate":{"append":true,"artifact":{"artifactId":"answer","parts":[{"text":%q}]}}}`,
		randomText(messageBytes))
	start := time.Now()
	s.drive(s.api.URL(), n*rounds, func(c *connection, i int) {
		if status, reply := c.post("/api/v1/reports", item, headers[i%n]); status != http.StatusOK {
			s.Fatalf("a report got HTTP %d %s", status, reply)
		}
	})
	committed := time.Since(start)
	got := s.awaitCallbacks(n)
	got.Callbacks -= n * opening
	r.report("load", "%d reports over %d tasks from %d clients, %d signatures verified", got.Callbacks, n, clients, got.Verified)
	r.report("committed", "%.0f reports/s", float64(got.Callbacks)/committed.Seconds())
	r.report("delivered", "%.0f callbacks/s", got.rateSince(start))
}
