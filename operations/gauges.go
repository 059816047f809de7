package operations

import "github.com/prometheus/client_golang/prometheus"

type gauge struct {
	description *prometheus.Desc
	value       func(Sample) float64
}

func newGauge[N int | float64](name, help string, value func(Sample) N) gauge {
	return gauge{prometheus.NewDesc("postrider_"+name, help, nil, nil), func(s Sample) float64 { return float64(value(s)) }}
}

// These are of the whole installation, so every process reports the same.
var (
	databaseUp = prometheus.NewDesc("postrider_database_up", "Whether the last sample could be taken. If not, the other gauges are left out.", nil, nil)
	gauges     = []gauge{
		newGauge("queue_depth", "Tasks that wait for a worker.", func(s Sample) int { return s.Queued }),
		newGauge("running_tasks", "Tasks whose action a worker is running.", func(s Sample) int { return s.Running }),
		newGauge("pending_approvals", "Tasks that wait for an approver.", func(s Sample) int { return s.Unapproved }),
		newGauge("delivery_lag_events", "Events owed to live push configs.", func(s Sample) int { return s.Lag }),
		newGauge("oldest_undelivered_seconds", "Age of the oldest event owed to a live push config.", func(s Sample) float64 { return s.Oldest.Seconds() }),
		newGauge("dead_configs", "Push configs that were given up on.", func(s Sample) int { return s.DeadConfigs }),
		newGauge("dead_letters", "Events that a receiver refused as too large.", func(s Sample) int { return s.DeadLetters }),
		newGauge("open_breakers", "Endpoints and URLs that are down or paused.", func(s Sample) int { return s.Breakers }),
		newGauge("workers", "Workers that are alive.", func(s Sample) int { return len(s.Workers) }),
		newGauge("sample_timestamp_seconds", "When the other gauges were read, by the database's clock.", func(s Sample) int { return int(s.At.Unix()) }),
	}
)

// Describe implements prometheus.Collector.
func (m *Monitor) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- databaseUp
	for _, g := range gauges {
		descriptions <- g.description
	}
}

// Collect implements prometheus.Collector.
func (m *Monitor) Collect(metrics chan<- prometheus.Metric) {
	sample, ok := m.Latest()
	if !ok {
		metrics <- prometheus.MustNewConstMetric(databaseUp, prometheus.GaugeValue, 0)
		return
	}
	metrics <- prometheus.MustNewConstMetric(databaseUp, prometheus.GaugeValue, 1)
	for _, g := range gauges {
		metrics <- prometheus.MustNewConstMetric(g.description, prometheus.GaugeValue, g.value(sample))
	}
}
