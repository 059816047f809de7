package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/postrider/postrider/tests/rig"
	"github.com/postrider/postrider/wire"
)

const serviceSkill = "service"

// newServiceStage runs the stock binaries with echo, and with an http action
// whose service is in this process.
func newServiceStage(r *run, handle http.HandlerFunc, flags ...string) *stage {
	service := httptest.NewServer(handle)
	r.Cleanup(service.Close)
	skills := fmt.Sprintf("skills: [{id: echo, go: echo, idempotent: true}, {id: %s, http: {url: %q}}]", serviceSkill, service.URL)
	return startStage(r, "api", "worker", append(flags, "--actions="+rig.WriteFile(r, skills))...)
}

// measureSlow times echo both before and after the slow actions, so that a
// drift of the machine does not pass for their cost.
func measureSlow(r *run) {
	const connections = 20
	var held atomic.Int64
	release := make(chan struct{})
	s := newServiceStage(r, func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body) // Only then is a hang-up noticed.
		held.Add(1)
		defer held.Add(-1)
		select {
		case <-release:
			fmt.Fprint(w, "done")
		case <-request.Context().Done():
		}
	}, fmt.Sprint("--postgres-max-connections=", connections))

	c, n, times := s.dial(s.api.URL()), r.size(2000), samples{}
	timeEchoes := func(name string) {
		for range r.size(1000) {
			times.add(name, s.timeBlockingSend(c, rig.Echo))
		}
	}
	timeEchoes("warm-up")
	timeEchoes("without")
	idle := s.residentMiB(s.worker.PID())
	s.drive(s.api.URL(), n, func(c *connection, _ int) {
		s.timeCall(c, "SendMessage", rig.Send{Skill: serviceSkill, ReturnImmediately: true}.Params())
	})
	rig.Eventually(s, "the service holds every request", func() bool { return held.Load() == int64(n) })
	timeEchoes("with")
	r.report("load", "%d of %d actions still held, on a pool of %d connections", held.Load(), n, connections)
	r.report("RSS, worker", "%.0f MiB, then %.0f MiB", idle, s.residentMiB(s.worker.PID()))

	close(release)
	rig.Eventually(s, "the slow tasks have ended", func() bool { return s.cluster.Count("tasks WHERE phase <> 'done'") == 0 })
	if failed := s.cluster.Count("tasks WHERE state <> $1", wire.Completed.Number()); failed > 0 {
		s.Fatalf("%d tasks did not complete", failed)
	}
	timeEchoes("without")
	r.compare("echo p50, without and with", times["without"], times["with"])
	r.report("echo p99, without and with", "%7.2f ms, then %7.2f ms", percentile(times["without"], 99), percentile(times["with"], 99))
}

// timeBlockingSend returns the milliseconds of a send whose task must complete.
func (s *stage) timeBlockingSend(c *connection, skill string) float64 {
	result, took := s.timeCall(c, "SendMessage", rig.Send{Skill: skill}.Params())
	if result.Get("task.status.state").String() != rig.Completed || !result.Get("task.artifacts.0").Exists() {
		s.Fatalf("a blocking send got %s", result.Raw)
	}
	return took
}
