package main

import (
	"flag"
	"fmt"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

const soakName = "soak"

var (
	soakLength    = flag.Duration("soak-length", 20*time.Minute, "how long soak runs")
	soakRetention = flag.Duration("soak-retention", time.Minute, "the --retention of soak")
	soakRate      = flag.Int("soak-rate", 0, "tasks a second that soak offers; flat out if 0")
)

// measureSoak works in rounds and waits for each one's callbacks, so a growing
// database cannot be a growing backlog.
func measureSoak(r *run) {
	s := newStage(r, fmt.Sprint("--retention=", *soakRetention))
	round, interval := r.size(10_000), time.Duration(0)
	if *soakRate > 0 {
		round, interval = *soakRate, time.Second/time.Duration(*soakRate)
	}
	period := min(time.Minute, *soakLength/4)
	start, sent := time.Now(), 0
	for due := period; due <= *soakLength; due += period {
		began, callbacks := time.Now(), 0
		for callbacks == 0 || time.Since(start) < due {
			s.drive(s.api.URL(), round, func(c *connection, i int) {
				time.Sleep(time.Until(start.Add(time.Duration(sent+i) * interval)))
				s.send(c, sent+i)
			})
			sent += round
			callbacks += s.awaitCallbacks(round).Callbacks
		}
		rate := float64(callbacks) / time.Since(began).Seconds()
		var bytes int64
		rig.Check(r, s.cluster.DB.QueryRow(r.ctx, "SELECT pg_database_size(current_database())").Scan(&bytes))
		r.report(time.Since(start).Round(time.Second).String(), "%6.0f callbacks/s, database %5d MiB, %7d tasks kept, worker %3.0f MiB",
			rate, bytes>>20, s.cluster.Count("tasks"), s.residentMiB(s.worker.PID()))
	}
	r.report("load", "%d tasks, kept for %v", sent, *soakRetention)
}
