package main

import (
	"fmt"
	"time"
)

// measureGrowth repeats the tasks workload where it might be slower.
func measureGrowth(r *run) {
	full := startStage(r, "api", "worker")
	full.newFiller().fillTo(r.size(1_000_000))

	spread := startStage(r, "api", "worker")
	spread.plan.Origins = 1000

	distant := newCluster(r)
	distant.launch("api", "worker", distant.delayPostgres(time.Millisecond))

	r.compareThroughput(variant{"1,000,000 tasks stored", full}, variant{"1,000 endpoints", spread}, variant{"1 ms more to Postgres", distant})
}

func measurePrincipals(r *run) {
	s := startStage(r, "api", "worker")
	s.plan.Principals, s.callers = nil, nil
	for i := range 1000 {
		issued := s.cluster.IssueToken(fmt.Sprint("caller-", i))
		s.plan.Principals, s.callers = append(s.plan.Principals, issued.Principal), append(s.callers, callHeaders(issued.Token))
	}
	r.compareThroughput(variant{"1,000 principals", s})
}

// variant is a stage that differs from the plain one, and has no receiver yet.
type variant struct {
	name string
	*stage
}

// compareThroughput takes turns among a plain stage and the variants, so that a
// slow spell of the machine falls on all.
func (r *run) compareThroughput(variants ...variant) {
	const rounds, plain = 5, "plain"
	variants = append([]variant{{plain, startStage(r, "api", "worker")}}, variants...)
	for _, v := range variants {
		v.startReceiver().sendAll(r.size(10_000))
	}
	rates := samples{}
	for range rounds {
		for _, v := range variants {
			rates.add(v.name, v.throughput(r.size(8000)))
		}
	}
	for _, v := range variants {
		rate := percentile(rates[v.name], 50)
		r.report(v.name, "%5.0f callbacks/s, %.2f of plain; rounds %.0f", rate, rate/percentile(rates[plain], 50), rates[v.name])
	}
}
