package jobs

import (
	"context"
	_ "embed"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/postrider/postrider/internal/postgres"
)

var (
	//go:embed retention.sql
	retentionQueries string
	oldSQL           = postgres.Named(retentionQueries, "old")
	lockSQL          = postgres.Named(retentionQueries, "lock")
	lockDeadSQL      = postgres.Named(retentionQueries, "lockDead")
	purgeSQL         = postgres.Named(retentionQueries, "purge")
	purgeJobsSQL     = postgres.Named(retentionQueries, "purgeJobs")
)

// One transaction deletes at most this much, or one task of any size.
const (
	purgeTasks  = 500
	purgeEvents = 20_000
)

// Retention deletes finished tasks, with their events, configs and attempts,
// unless a live config is still owed an event. River's leader schedules it.
type Retention struct {
	river.WorkerDefaults[retentionJob]
	DB   *postgres.DB
	Keep time.Duration
}

type retentionJob struct{}

// One pass at a time: a job in any of these states keeps out the next.
var unfinishedJobs = []rivertype.JobState{
	rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled,
}

func (retentionJob) Kind() string { return "retention" }

func (r *Retention) schedule() *river.PeriodicJob {
	period := min(max(r.Keep/10, time.Second), time.Minute)
	return river.NewPeriodicJob(river.PeriodicInterval(period), func() (river.JobArgs, *river.InsertOpts) {
		return retentionJob{}, &river.InsertOpts{MaxAttempts: 1, UniqueOpts: river.UniqueOpts{ByState: unfinishedJobs}}
	}, &river.PeriodicJobOpts{RunOnStart: true})
}

// Timeout bounds a pass. The next one carries on.
func (*Retention) Timeout(*river.Job[retentionJob]) time.Duration { return 10 * time.Minute }

// Work makes one pass over the old tasks.
func (r *Retention) Work(ctx context.Context, _ *river.Job[retentionJob]) error {
	type old struct {
		Key     uuid.UUID
		Updated time.Time
		Events  int
	}
	for last := (old{}); ; {
		found, err := postgres.Rows[old](ctx, r.DB, oldSQL, r.Keep, last.Updated, last.Key, purgeTasks)
		if err != nil {
			return err
		}
		var keys []uuid.UUID
		for events := 0; len(keys) < len(found) && events < purgeEvents; events += last.Events {
			last = found[len(keys)]
			keys = append(keys, last.Key)
		}
		if err := r.purge(ctx, keys); err != nil {
			return err
		}
		if len(keys) == len(found) && len(found) < purgeTasks {
			_, err := r.DB.Exec(ctx, purgeJobsSQL)
			return err
		}
	}
}

func (r *Retention) purge(ctx context.Context, keys []uuid.UUID) error {
	if len(keys) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return r.DB.Pipeline(ctx, func(b *pgx.Batch) {
		b.Queue(lockSQL, keys)
		b.Queue(lockDeadSQL, keys)
		b.Queue(purgeSQL, keys, r.Keep)
	})
}
