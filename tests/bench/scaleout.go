package main

import "fmt"

// measureScaleOut caps each worker far below what the cores can do, so the cap
// is the limit, as a machine of its own would be.
func measureScaleOut(r *run) {
	s := startStage(r, "api", "worker", "--endpoint-concurrency=32")
	s.plan.DelayMilliseconds = 100
	s.startReceiver()
	workers, alone := 1, 0.0
	for _, wanted := range []int{1, 2, 4} {
		for ; workers < wanted; workers++ {
			s.cluster.StartWorker()
		}
		s.sendAll(r.size(200 * workers))
		rate := s.throughput(r.size(1000 * workers))
		if workers == 1 {
			alone = rate
		}
		r.report(fmt.Sprint("workers: ", workers), "%4.0f callbacks/s, %.2f times", rate, rate/alone)
	}
}
