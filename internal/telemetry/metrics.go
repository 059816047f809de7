// Package telemetry is what a process says of itself: metrics, traces and logs.
package telemetry

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Registry holds the process's metrics. Every label takes its values from the
// code or the skills file, never from a caller.
var Registry = prometheus.NewRegistry()

var (
	metrics = promauto.With(prometheus.WrapRegistererWithPrefix("postrider_", Registry))
	seconds = []float64{.005, .025, .1, .5, 2.5, 10, 60, 600, 3600}
)

// The counters and histograms of one process.
var (
	Accepted = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "messages_accepted_total", Help: "Messages stored, as new tasks or follow-ups. Repeats do not count.",
	}, []string{"skill"})
	Refused = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "requests_refused_total", Help: "Requests answered with an error.",
	}, []string{"reason"})
	Runs = metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "run_seconds", Help: "How long runs of actions took, by how they ended.", Buckets: seconds,
	}, []string{"skill", "outcome"})
	Attempts = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "attempts_total", Help: "Callback attempts.",
	}, []string{"outcome"})
	AttemptSeconds = metrics.NewHistogram(prometheus.HistogramOpts{
		Name: "attempt_seconds", Help: "How long callback attempts took.", Buckets: seconds[:7],
	})
	Takeovers = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "takeovers_total", Help: "Runs and cursors that this worker freed from one that was gone.",
	}, []string{"kind"})
)

// Delivered and Failed count this process's attempts for its heartbeat, from
// which any process can tell the rates of the whole fleet.
var (
	Delivered atomic.Int64
	Failed    atomic.Int64
)

func init() {
	Registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A series that starts at 0 lets rate() see its first increase.
	for _, outcome := range []string{"delivered", "failed", "gone", "dead_letter"} {
		Attempts.WithLabelValues(outcome)
	}
	Takeovers.WithLabelValues("run")
	Takeovers.WithLabelValues("cursor")
}
