package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/postrider/postrider/internal/postgres"
)

// OpenControl returns the small pool that River and the heartbeat share, apart
// from the pool that load may exhaust. url must give sessions.
func OpenControl(ctx context.Context, url string) (*postgres.DB, error) {
	return postgres.Open(ctx, url, 3, postgres.WithRiver)
}

// Handlers say what a worker does with each kind of job.
type Handlers struct {
	Skills     []string
	Runs       *Dispatcher
	Deliveries *Dispatcher
	Retention  *Retention
	Cancel     func(context.Context, Cancellation) error
	Ping       func(context.Context, Ping) error
}

// NewRiver returns a River client, not yet started, with the given id.
func NewRiver(control *postgres.DB, process string, handlers Handlers) (*river.Client[pgx.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, handlers.Retention)
	if handlers.Deliveries != nil {
		river.AddWorkerArgs(workers, wakeUp{kind: DeliverKind}, calling(handlers.Deliveries.wakeUp))
		river.AddWorker(workers, calling(handlers.Ping))
	}
	for _, skill := range handlers.Skills {
		river.AddWorkerArgs(workers, wakeUp{kind: skillKind("run", skill)}, calling(handlers.Runs.wakeUp))
		river.AddWorkerArgs(workers, Cancellation{kind: skillKind("cancel", skill)}, calling(handlers.Cancel))
	}
	client, err := river.NewClient(riverpgxv5.New(control.Pool()), &river.Config{
		ID:                  process,
		Workers:             workers,
		Queues:              map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1000}},
		PeriodicJobs:        []*river.PeriodicJob{handlers.Retention.schedule()},
		FetchOnlyKnownKinds: true,
		FetchCooldown:       2 * time.Millisecond,
		// Dispatchers sweep far more often, so only delayed jobs wait for this.
		FetchPollInterval:           5 * time.Second,
		CompletedJobRetentionPeriod: 30 * time.Second,
		DiscardedJobRetentionPeriod: 24 * time.Hour,
		Logger:                      slog.New(warningsOnly{slog.Default().Handler()}),
	})
	if err != nil {
		return nil, fmt.Errorf("set up River: %w", err)
	}
	return client, nil
}

func (d *Dispatcher) wakeUp(_ context.Context, job wakeUp) error {
	for _, lane := range job.Lanes {
		d.Wake(lane, job.Since)
	}
	return nil
}

// calling is a River worker that passes a job's arguments to a function.
func calling[Args river.JobArgs](work func(context.Context, Args) error) river.Worker[Args] {
	return river.WorkFunc(func(ctx context.Context, job *river.Job[Args]) error { return work(ctx, job.Args) })
}

// warningsOnly keeps River's running commentary out of the log.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
