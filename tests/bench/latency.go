package main

import (
	"math"
	"slices"
	"time"
)

func measureLatency(r *run) {
	s, n := newStage(r), r.size(1000)
	milliseconds := s.timeTasks(s.warmUp(), n)
	r.report("load", "%d tasks", n)
	r.report("p50", "%.1f ms", percentile(milliseconds, 50))
	r.report("p99", "%.1f ms", percentile(milliseconds, 99))
}

// timeTasks returns the time from each send to its last callback. It sends on a
// fixed schedule, from enough clients that a slow reply does not put off the
// next send and so hide itself.
func (s *stage) timeTasks(first, n int) (milliseconds []float64) {
	const interval = time.Second / 50
	sent := make([]time.Time, n)
	start := time.Now().Add(time.Second) // Earlier writes settle.
	s.drive(s.api.URL(), n, func(c *connection, i int) {
		time.Sleep(time.Until(start.Add(time.Duration(i) * interval)))
		sent[i] = time.Now()
		s.send(c, first+i)
	})
	for task, end := range s.awaitCallbacks(n).Ends {
		milliseconds = append(milliseconds, time.Unix(0, end).Sub(sent[task-first]).Seconds()*1000)
	}
	return milliseconds
}

// percentile is by nearest rank. It sorts the values.
func percentile(values []float64, p float64) float64 {
	slices.Sort(values)
	return values[int(math.Ceil(float64(len(values))*p/100))-1]
}
