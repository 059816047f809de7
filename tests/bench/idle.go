package main

import "time"

func measureIdle(r *run) {
	const window = 30 * time.Second
	s := newStage(r).warmUp()
	time.Sleep(5 * time.Second)
	meters := []cpuMeter{s.meterCPU("api", s.api.PID()), s.meterCPU("worker", s.worker.PID()), s.meterCPU("Postgres", s.postmaster())}
	time.Sleep(window)
	for _, meter := range meters {
		r.report(meter.name, "%.2f%% of a core", 100*meter.used().Seconds()/window.Seconds())
	}
}
