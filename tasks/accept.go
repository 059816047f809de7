package tasks

import (
	"context"
	_ "embed"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
)

var (
	//go:embed accept.sql
	acceptQueries string
	acceptSQL     = postgres.Named(acceptQueries, "accept")
	unfinishedSQL = postgres.Named(acceptQueries, "unfinished")
)

// newTask is the first write of a task, with what commits together with it.
type newTask struct {
	write
	config callbacks.Registration
	trace  string
}

// acceptAll stores tasks, their first events, their inline configs and their
// jobs. A task is not created if its message or its id was there before.
func (s *Service) acceptAll(ctx context.Context, tasks []*newTask, created []bool) error {
	runs := map[jobs.Lane]bool{}
	var deliveries []jobs.Lane
	for _, t := range tasks {
		if t.phase == Queued {
			runs[jobs.Lane{Principal: t.head.Principal, Name: t.head.Skill}] = true
		} else if t.config.ID != "" {
			deliveries = append(deliveries, jobs.Lane{Principal: t.head.Principal, Name: t.config.Endpoint})
		}
	}
	var keys [][16]byte
	err := s.log.db.Pipeline(ctx, func(b *pgx.Batch) {
		postgres.Collect(b.Queue(acceptSQL,
			postgres.Column(tasks, func(t *newTask) [16]byte { return t.head.Key }),
			postgres.Column(tasks, func(t *newTask) [16]byte { return t.once.Bytes }),
			postgres.Column(tasks, func(t *newTask) string { return t.head.Principal }),
			postgres.Column(tasks, func(t *newTask) string { return t.head.ID }),
			postgres.Column(tasks, func(t *newTask) string { return t.head.ContextID }),
			postgres.Column(tasks, func(t *newTask) string { return t.head.Skill }),
			postgres.Column(tasks, func(t *newTask) int16 { return t.state.Number() }),
			postgres.Column(tasks, func(t *newTask) time.Time { return t.at }),
			postgres.Column(tasks, func(t *newTask) string { return string(t.phase) }),
			postgres.Column(tasks, func(t *newTask) time.Duration { return t.delay }),
			postgres.Column(tasks, func(t *newTask) bool { return t.head.Watched }),
			postgres.Column(tasks, func(t *newTask) int32 { return int32(eventlog.Bytes(t.events)) }),
			postgres.Column(tasks, func(t *newTask) []byte { return t.events[0].Body }),
			postgres.Column(tasks, func(t *newTask) []byte { return t.events[0].Request }),
			postgres.Column(tasks, func(t *newTask) []byte {
				if len(t.events) == 1 {
					return nil
				}
				return t.events[1].Body
			}),
			postgres.Column(tasks, func(t *newTask) string { return t.config.ID }),
			postgres.Column(tasks, func(t *newTask) string { return t.config.Endpoint }),
			postgres.Column(tasks, func(t *newTask) string { return t.config.Prefix }),
			postgres.Column(tasks, func(t *newTask) string { return t.config.URL }),
			postgres.Column(tasks, func(t *newTask) []byte { return t.config.Sealed }),
			postgres.Column(tasks, func(t *newTask) bool { return t.config.V03 }),
			postgres.Column(tasks, func(t *newTask) string { return t.trace }),
		), &keys, pgx.RowTo[[16]byte])
		jobs.EnqueueRuns(b, runs)
		jobs.EnqueueDeliveries(b, deliveries...)
	})
	for i, t := range tasks {
		created[i] = slices.ContainsFunc(keys, func(key [16]byte) bool { return uuid.UUID(key) == t.head.Key })
	}
	return err
}
