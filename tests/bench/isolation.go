package main

import "github.com/postrider/postrider/tests/rig"

// measureIsolation has one principal own every endpoint, which is the harder
// case, and enough hanging ones to want more senders than a worker has. The
// second measurement spans two rounds of their timeouts.
func measureIsolation(r *run) {
	s, n, stuck := newStage(r).warmUp(), r.size(1000), r.size(10_000)
	idle := s.timeTasks(n)

	hanging := make([]*rig.Receiver, r.size(250))
	for i := range hanging {
		hanging[i] = s.cluster.NewReceiver()
		r.Cleanup(hanging[i].Hold(func(rig.Callback) bool { return true }))
	}
	s.drive(s.api.URL(), stuck, func(c *connection, i int) {
		s.timeCall(c, "SendMessage", rig.Send{Push: hanging[i%len(hanging)].Config(), ReturnImmediately: true}.Params())
	})
	s.awaitRuns()
	beside := s.timeTasks(2 * n)

	requests := 0
	for _, receiver := range hanging {
		requests += len(receiver.All())
	}
	r.report("load", "%d configs stuck on %d receivers, which got %d requests", s.cluster.Count("push_configs WHERE acked = 0"), len(hanging), requests)
	r.compare("p50, idle and then", idle, beside)
	r.report("p99, idle and then", "%7.2f ms, then %7.2f ms", percentile(idle, 99), percentile(beside, 99))
	r.report("peak RSS, worker", "%.0f MiB", s.peakMiB(s.worker.PID()))
}
