package main

import (
	"time"

	"github.com/postrider/postrider/tests/rig"
)

// measureChunks takes turns between the two sizes, so that a slow spell of the
// machine falls on both.
func measureChunks(r *run) {
	const rounds = 9
	s := newAgentStage(r)
	c, few := s.dial(s.api.URL()), r.size(2000)
	s.timeChunks(c, 10*few, samples{}) // to warm up

	small, large := samples{}, samples{}
	for range rounds {
		s.timeChunks(c, few, small)
		s.timeChunks(c, 10*few, large)
	}
	r.report("load", "%d chunks, then %d; medians of %d tasks", few, 10*few, rounds)
	for _, name := range []string{chunksWritten, chunksStreamed, chunksGot, chunksReplayed} {
		r.compare(name, small[name], large[name])
	}
}

const (
	chunksWritten  = "write"
	chunksStreamed = "write, with a subscriber"
	chunksGot      = "read, by GetTask"
	chunksReplayed = "read, by a resumed stream"
)

func (s *stage) timeChunks(c *connection, n int, into samples) {
	start := time.Now()
	s.openStream("SendStreamingMessage", askForChunks(n, 0), "").eachChunk(n, func(string) {})
	into.add(chunksStreamed, millisecondsSince(start))

	// A blocking send would read the task back, so the end is seen in the database.
	start = time.Now()
	sent, _ := s.timeCall(c, "SendMessage", rig.With(askForChunks(n, 0), rig.Object{"configuration": rig.Object{"returnImmediately": true}}))
	id := sent.Get("task.id").String()
	for s.cluster.Count("tasks WHERE key = $1 AND phase = 'done'", id) == 0 {
		if time.Since(start) > rig.Patience {
			s.Fatalf("a task of %d chunks did not end", n)
		}
		time.Sleep(time.Millisecond)
	}
	into.add(chunksWritten, millisecondsSince(start))

	task, took := s.timeCall(c, "GetTask", rig.Object{"id": id})
	if parts := int(task.Get("artifacts.0.parts.#").Int()); parts != n {
		s.Fatalf("GetTask gave %d of %d chunks", parts, n)
	}
	into.add(chunksGot, took)

	start = time.Now()
	s.openStream("SubscribeToTask", rig.Object{"id": id}, "Last-Event-ID: 1\r\n").eachChunk(n, func(string) {})
	into.add(chunksReplayed, millisecondsSince(start))
}
