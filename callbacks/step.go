package callbacks

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/internal/postgres"
)

var (
	//go:embed step.sql
	stepQueries    string
	fenced         = strings.NewReplacer("{held}", postgres.Named(stepQueries, "held"))
	acknowledgeSQL = fenced.Replace(postgres.Named(stepQueries, "acknowledge"))
	commitSQL      = fenced.Replace(postgres.Named(stepQueries, "commit"))
)

// stepsAtOnce lets one statement serve most of a worker's senders.
const stepsAtOnce = 1000

// step is what a sender commits: its cursor, and the attempt that moved it.
type step struct {
	*cursor
	// keep asks to go on holding the cursor if more is owed.
	keep bool
	// delay is how long a cursor that is let go must wait.
	delay time.Duration
	// park leaves the cursor to a breaker instead, if one covers it.
	park bool
	// outcome is empty if no attempt was made.
	outcome      Outcome
	seq, attempt int
	result       destination.Result
}

// committed is the answer to a step. It is zero if the step was refused.
type committed struct {
	kept bool
	head int
	due  *time.Time
}

func compareSteps(a, b *step) int {
	return cmp.Or(bytes.Compare(a.Task[:], b.Task[:]), strings.Compare(a.ID, b.ID))
}

// plain steps are nearly all: an event got through at its first try.
func (s *step) plain() bool { return s.outcome == Delivered && s.attempt == 1 }

func (s *Sender) commitAll(ctx context.Context, steps []*step, out []committed) error {
	sql, args := acknowledgeSQL, []any{
		postgres.Column(steps, func(s *step) [16]byte { return s.Task }),
		postgres.Column(steps, func(s *step) string { return s.ID }),
		postgres.Column(steps, func(s *step) string { return s.Prefix }),
		postgres.Column(steps, func(s *step) int64 { return s.Fence }),
		postgres.Column(steps, func(s *step) int32 { return int32(s.acked) }),
		postgres.Column(steps, func(s *step) int16 { return int16(s.result.Status) }),
		postgres.Column(steps, func(s *step) int32 { return int32(min(s.result.Duration, 30*time.Minute).Microseconds()) }),
		postgres.Column(steps, func(s *step) bool { return s.keep }),
	}
	if slices.ContainsFunc(steps, func(s *step) bool { return !s.plain() }) {
		sql, args = commitSQL, append(args,
			postgres.Column(steps, func(s *step) int32 { return int32(s.attempts) }),
			postgres.Column(steps, func(s *step) int32 { return int32(s.omittedSeq) }),
			postgres.Column(steps, func(s *step) string { return string(s.state) }),
			postgres.Column(steps, func(s *step) time.Duration { return s.delay }),
			postgres.Column(steps, func(s *step) time.Duration { return s.result.RetryAfter }),
			postgres.Column(steps, func(s *step) string { return string(s.outcome) }),
			postgres.Column(steps, func(s *step) int32 { return int32(s.seq) }),
			postgres.Column(steps, func(s *step) int32 { return int32(s.attempt) }),
			postgres.Column(steps, func(s *step) string { return s.result.Cause }),
			postgres.Column(steps, func(s *step) []byte { return s.result.Reply }),
			postgres.Column(steps, func(s *step) bool { return s.park }),
		)
	}
	return s.db.Pipeline(ctx, func(b *pgx.Batch) {
		b.Queue(sql, args...).Query(func(rows pgx.Rows) error {
			var item int
			var row committed
			_, err := pgx.ForEachRow(rows, []any{&item, &row.kept, &row.head, &row.due}, func() error {
				out[item-1] = row
				return nil
			})
			return err
		})
	})
}
