package main

import "time"

// measureOutage keeps the receiver down until probes are as rare as they get.
func measureOutage(r *run) {
	s, n := newStage(r).warmUp(), r.size(100_000/eventsInTask)
	first := s.number(n)

	s.tellReceiver("/outage/begin")
	began := time.Now()
	s.drive(s.api.URL(), n, func(c *connection, i int) { s.send(c, first+i) })
	s.awaitRuns()
	time.Sleep(time.Until(began.Add(time.Duration(r.size(20)) * time.Second)))
	s.tellReceiver("/outage/end")

	got := s.awaitCallbacks(n)
	r.report("load", "%d events for %d configs, each delivered once and in order", got.Callbacks, n)
	r.report("outage", "%.0f s, in which %d requests got 503", got.Back.Sub(began).Seconds(), got.Refused)
	r.report("return to first delivery", "%.1f s", got.First.Sub(got.Back).Seconds())
	r.report("return to last delivery", "%.1f s", got.Last.Sub(got.Back).Seconds())
	r.report("peak RSS, worker", "%.0f MiB", s.peakMiB(s.worker.PID()))
}
