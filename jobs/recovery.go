package jobs

import (
	"context"
	_ "embed"
	"log/slog"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/telemetry"
)

var (
	//go:embed recovery.sql
	recoveryQueries string
	endStalledSQL   = postgres.Named(recoveryQueries, "endStalled")
	reapSQL         = postgres.Named(recoveryQueries, "reap")
	settleJobsSQL   = postgres.Named(recoveryQueries, "settleJobs")
	vanishedSQL     = postgres.Named(recoveryQueries, "vanished")
	freeRunsSQL     = postgres.Named(recoveryQueries, "freeRuns")
	freeCursorsSQL  = postgres.Named(recoveryQueries, "freeCursors")
)

// recover frees what workers without a heartbeat row hold, after deleting the
// rows of silent ones if it may reap. Dispatchers' sweeps then find the work.
func (l *Lease) recover(ctx context.Context, reap bool) error {
	var vanished []uuid.UUID
	err := l.db.Pipeline(ctx, func(b *pgx.Batch) {
		b.Queue(endStalledSQL, postgres.ApplicationName, l.length/2)
		b.Queue(reapSQL, l.length, reap)
		b.Queue(settleJobsSQL)
		postgres.Collect(b.Queue(vanishedSQL), &vanished, pgx.RowTo[uuid.UUID])
	})
	if err != nil || len(vanished) == 0 {
		return err
	}
	runs, err := l.db.Exec(ctx, freeRunsSQL, vanished)
	if err != nil {
		return err
	}
	cursors, err := l.db.Exec(ctx, freeCursorsSQL, vanished)
	if runs+cursors > 0 {
		telemetry.Takeovers.WithLabelValues("run").Add(float64(runs))
		telemetry.Takeovers.WithLabelValues("cursor").Add(float64(cursors))
		slog.Warn("took over from a worker that is gone", "runs", runs, "cursors", cursors)
	}
	return err
}
