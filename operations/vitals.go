// Package operations is what an operator sees and does across all principals,
// written once for the console, the commands and the metrics.
package operations

import (
	"context"
	_ "embed"
	"time"

	"github.com/postrider/postrider/internal/postgres"
)

var (
	//go:embed vitals.sql
	vitalsQueries string
	vitalsSQL     = postgres.Named(vitalsQueries, "vitals")
	workersSQL    = postgres.Named(vitalsQueries, "workers")
)

// Vitals are the state of the whole installation at one moment.
type Vitals struct {
	At                          time.Time
	Queued, Running, Unapproved int
	// Lag counts the events owed to live configs, and Oldest is the age of the first.
	Lag                                int
	Oldest                             time.Duration
	DeadConfigs, DeadLetters, Breakers int
}

// ReadVitals takes time in proportion to the backlog, whatever else is stored.
func ReadVitals(ctx context.Context, db *postgres.DB) (Vitals, error) {
	rows, err := postgres.Rows[Vitals](ctx, db, vitalsSQL)
	if err != nil {
		return Vitals{}, err
	}
	return rows[0], nil
}

// Worker is a worker's last heartbeat.
type Worker struct {
	Process  string
	Skills   []string
	Draining bool
	// Fault is why it is not ready, or empty.
	Fault             string
	StartedAt, SeenAt time.Time
	// Delivered and Failed count its attempts since it started.
	Delivered, Failed int64
}

// Workers lists those that have been heard from within the lease.
func Workers(ctx context.Context, db *postgres.DB, lease time.Duration) ([]Worker, error) {
	return postgres.Rows[Worker](ctx, db, workersSQL, lease)
}
