package main

import (
	"math"
	"slices"
	"time"
)

func measureLatency(r *run) { r.reportLatency(newStage(r).warmUp().timeTasks(r.size(1000))) }

func (r *run) reportLatency(milliseconds []float64) {
	r.report("latency", "p50 %.1f ms, p99 %.1f ms, of %d", percentile(milliseconds, 50), percentile(milliseconds, 99), len(milliseconds))
}

// timeTasks returns the time from each send to its last callback.
func (s *stage) timeTasks(n int) []float64 {
	return s.timeSends(s.api.URL(), n, s.send, s.awaitCallbacks)
}

// timeSends sends on a fixed schedule, from enough clients that a slow reply
// does not put off the next send and so hide itself.
func (s *stage) timeSends(url string, n int, send func(*connection, int), await func(int) tally) (milliseconds []float64) {
	const interval = time.Second / 50
	first, sent := s.number(n), make([]time.Time, n)
	start := time.Now().Add(time.Second) // Earlier writes settle.
	s.drive(url, n, func(c *connection, i int) {
		time.Sleep(time.Until(start.Add(time.Duration(i) * interval)))
		sent[i] = time.Now()
		send(c, first+i)
	})
	for task, end := range await(n).Ends {
		milliseconds = append(milliseconds, time.Unix(0, end).Sub(sent[task-first]).Seconds()*1000)
	}
	return milliseconds
}

// percentile is by nearest rank. It sorts the values.
func percentile(values []float64, p float64) float64 {
	slices.Sort(values)
	return values[int(math.Ceil(float64(len(values))*p/100))-1]
}
