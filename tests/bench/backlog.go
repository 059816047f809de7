package main

import (
	"strconv"

	"github.com/postrider/postrider/tests/rig"
)

// measureBacklog times delivery alone. A worker that cannot sign writes the
// events, so the one that sends them must read each from Postgres.
func measureBacklog(r *run) {
	const events, notChunks = 100, 3
	const worker = "./tests/bench " + agentWorkerCommand
	s, n := newAgentStage(r), r.size(2000)
	s.events = events
	s.startReceiver()
	s.worker.Terminate()
	writer := s.cluster.Launch(worker, rig.Without("--callback-signing-seed-file")).AwaitReady()
	s.drive(s.api.URL(), n, func(c *connection, i int) {
		configuration := rig.Object{"returnImmediately": true, "taskPushNotificationConfig": s.pushConfig(strconv.Itoa(i))}
		s.timeCall(c, "SendMessage", rig.With(askForChunks(events-notChunks, 0), rig.Object{"configuration": configuration}))
	})
	s.awaitRuns()
	writer.Terminate()
	if waiting := s.cluster.Count("push_configs WHERE head - acked = $1", events); waiting != n {
		r.Fatalf("%d of %d configs are owed %d events", waiting, n, events)
	}

	s.worker.Restart()
	got := s.awaitCallbacks(n)
	rate, size := got.rateSince(got.First), got.Bytes/got.Callbacks
	r.report("load", "%d events of %d bytes for %d configs", got.Callbacks, size, n)
	r.report("Postrider", "%.0f callbacks/s", rate)
	r.report("peak RSS, worker", "%.0f MiB", s.peakMiB(s.worker.PID()))

	s.quiesce()
	s.events = eventsInTask
	bare := s.bareLoop(got.Callbacks/eventsInTask, size)
	r.report("bare loop", "%.0f callbacks/s", bare)
	r.report("ratio to the bare loop", "%.2f", rate/bare)
}
