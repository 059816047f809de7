package operations

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
)

const (
	samplePeriod = 3 * time.Second
	historySpan  = 15 * time.Minute
	// A long backlog is slow to count, so samples then come further apart: they
	// take a twentieth of one connection's time. But one stall, such as a lock,
	// must not leave the alerts blind for minutes.
	restPerWork = 20
	longestRest = 30 * time.Second
)

// Sample is the vitals, with the fleet and what it has done since the last sample.
type Sample struct {
	Vitals
	Workers []Worker
	// DeliveredRate and FailedRate are attempts a second.
	DeliveredRate, FailedRate float64
}

// Monitor samples the installation in the background, so that a scrape or a
// page costs no query.
type Monitor struct {
	DB    *postgres.DB
	Lease time.Duration

	mu      sync.Mutex
	history []Sample
	failing bool
}

// Run samples until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var notBefore time.Time
	jobs.Every(ctx, samplePeriod, "monitor", func(ctx context.Context) error {
		began := time.Now()
		if began.Before(notBefore) {
			return nil
		}
		err := m.sample(ctx)
		if err == nil {
			notBefore = time.Now().Add(restAfter(time.Since(began)))
		}
		return err
	})
}

func restAfter(work time.Duration) time.Duration { return min(restPerWork*work, longestRest) }

func (m *Monitor) sample(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var sample Sample
	var err error
	if sample.Vitals, err = ReadVitals(ctx, m.DB); err == nil {
		sample.Workers, err = Workers(ctx, m.DB, m.Lease)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failing = err != nil; m.failing {
		return err
	}
	if n := len(m.history); n > 0 {
		sample.measureSince(m.history[n-1].Workers)
	}
	m.history = append(slices.DeleteFunc(m.history, func(old Sample) bool { return sample.At.Sub(old.At) > historySpan }), sample)
	return nil
}

// Each worker's rate is taken between its own heartbeats.
func (s *Sample) measureSince(earlier []Worker) {
	for _, now := range s.Workers {
		at := slices.IndexFunc(earlier, func(w Worker) bool { return w.Process == now.Process })
		if at < 0 || !now.SeenAt.After(earlier[at].SeenAt) {
			continue
		}
		seconds := now.SeenAt.Sub(earlier[at].SeenAt).Seconds()
		s.DeliveredRate += float64(max(0, now.Delivered-earlier[at].Delivered)) / seconds
		s.FailedRate += float64(max(0, now.Failed-earlier[at].Failed)) / seconds
	}
}

// History returns the samples of the last minutes, oldest first.
func (m *Monitor) History() []Sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.history)
}

// Latest returns the newest sample, unless the last try at one failed.
func (m *Monitor) Latest() (sample Sample, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failing || len(m.history) == 0 {
		return Sample{}, false
	}
	return m.history[len(m.history)-1], true
}
