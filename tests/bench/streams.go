package main

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

const (
	// statisticsLag is how long an idle Postgres session may keep its counts to itself.
	statisticsLag = 10*time.Second + 500*time.Millisecond
	// idleWindow, which follows the lag, takes in each stream's first keep-alive.
	idleWindow = 10 * time.Second
)

// measureStreams opens each stream on a waiting task of its own, and times
// another task's events while they are all open.
func measureStreams(r *run) {
	s := newAgentStage(r)
	ids := make([]string, r.size(5000))
	s.drive(s.api.URL(), len(ids), func(c *connection, i int) {
		result, _ := s.timeCall(c, "SendMessage", rig.Send{Skill: askSkill}.Params())
		ids[i] = result.Get("task.id").String()
	})
	r.report("load", "%d streams, each on its own task", len(ids))
	r.report("database, no streams", "%.1f transactions/s", s.idleTransactionRate())
	before := r.residentMiB(s.api.PID())

	streams := make([]*stream, len(ids))
	rig.Concurrently(len(ids), clients, func(i int) {
		streams[i] = s.openStream("SubscribeToTask", rig.Object{"id": ids[i]}, "")
		streams[i].expect("TASK_STATE_INPUT_REQUIRED")
	})
	r.report("database, with streams", "%.1f transactions/s", s.idleTransactionRate())
	after := r.residentMiB(s.api.PID())
	r.report("api RSS, no streams", "%.0f MiB", before)
	r.report("api RSS, with streams", "%.0f MiB, %.0f KiB more a stream", after, (after-before)*1024/float64(len(ids)))

	s.measureEmits()
	r.report("peak RSS, api", "%.0f MiB", r.peakMiB(s.api.PID()))

	// A stream that had died would have cost nothing.
	s.drive(s.api.URL(), len(ids), func(c *connection, i int) {
		s.call(c, s.encodeCall("CancelTask", rig.Object{"id": ids[i]}))
		streams[i].expect("TASK_STATE_CANCELED")
	})
}

func (s *stream) expect(state string) {
	if data, _ := s.next(); !strings.Contains(data, state) {
		s.run.Fatalf("a stream gave %q in place of %s", data, state)
	}
}

// idleTransactionRate counts the whole database's transactions, the worker's
// upkeep included. Any query is in one.
func (s *stage) idleTransactionRate() float64 {
	countAfter := func(wait time.Duration) (n float64) {
		time.Sleep(wait)
		const query = "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()"
		rig.Check(s, s.cluster.DB.QueryRow(s.ctx, query).Scan(&n))
		return n
	}
	before := countAfter(statisticsLag)
	return (countAfter(idleWindow) - before) / idleWindow.Seconds()
}

// measureEmits times events from the worker's executor, through their commit, to the api's client.
func (s *stage) measureEmits() {
	const pause = 10 * time.Millisecond
	n := s.size(500)
	var milliseconds []float64
	s.openStream("SendStreamingMessage", askForChunks(n, pause), "").eachChunk(n, func(data string) {
		emitted := gjson.Get(data, "result.artifactUpdate.artifact.parts.0.text").Int()
		milliseconds = append(milliseconds, millisecondsSince(time.Unix(0, emitted)))
	})
	s.report("emit to receipt", "p50 %.2f ms, p99 %.2f ms, of %d events %s apart", percentile(milliseconds, 50), percentile(milliseconds, 99), n, pause)
}
