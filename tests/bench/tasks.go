package main

import (
	"os"
	"time"
)

// measureTasks sends echo tasks as fast as they are accepted, and then runs
// the bare loop, since only a ratio from one run says much on a shared machine.
func measureTasks(r *run) {
	s, n := newStage(r).warmUp(), r.size(20_000)

	meters := []cpuMeter{
		s.meterCPU("api", s.api.PID()), s.meterCPU("worker", s.worker.PID()), s.meterCPU("Postgres", s.postmaster()),
		s.meterCPU("receiver", s.receiver.PID()), s.meterOwnCPU("clients", os.Getpid()),
	}
	start := time.Now()
	got := s.sendAll(n)
	r.report("load", "%d tasks from %d clients, %d callbacks, %d signatures verified", n, clients, got.Callbacks, got.Verified)
	r.report("Postrider", "%.0f callbacks/s", got.rateSince(start))
	for _, meter := range meters {
		r.report("CPU per task, "+meter.name, "%d µs", meter.used().Microseconds()/int64(n))
	}
	r.report("peak RSS, api", "%.0f MiB", s.peakMiB(s.api.PID()))
	r.report("peak RSS, worker", "%.0f MiB", s.peakMiB(s.worker.PID()))

	s.quiesce()
	bare := s.bareLoop(n, got.Bytes/got.Callbacks)
	r.report("bare loop", "%.0f callbacks/s", bare)
	r.report("ratio to the bare loop", "%.2f", got.rateSince(start)/bare)
}
