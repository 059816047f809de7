package callbacks

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
)

// Allowance implements jobs.Queue.
func (s *Sender) Allowance(lane jobs.Lane) jobs.Allowance { return s.endpoints.allowance(lane) }

// Waiting implements jobs.Queue.
func (s *Sender) Waiting(ctx context.Context) ([]jobs.Backlog, error) {
	return postgres.Rows[jobs.Backlog](ctx, s.db, waitingSQL)
}

// Claim implements jobs.Queue.
func (s *Sender) Claim(ctx context.Context, term *jobs.Term, grants []jobs.Grant) ([]jobs.Claim, error) {
	var rows []claimed
	err := s.db.Pipeline(ctx, func(b *pgx.Batch) {
		postgres.Collect(b.Queue(claimSQL, term.ID,
			postgres.Column(grants, func(g jobs.Grant) string { return g.Name }),
			postgres.Column(grants, func(g jobs.Grant) time.Time { return g.Since }),
			postgres.Column(grants, func(g jobs.Grant) int32 { return int32(g.Count) }),
			s.lackedKeys(),
		), &rows, scanClaimed)
	})
	return postgres.Column(rows, func(row claimed) jobs.Claim {
		row.cursor.term = term
		return jobs.Claim{Grant: row.tag - 1, Due: row.due, Work: func() { s.deliver(row.cursor) }}
	}), err
}

func (s *Sender) lackedKeys() []string {
	ids := []string{} // nil would be NULL, which no sealed cursor passes
	for id := range s.lacked.Range {
		ids = append(ids, id.(string))
	}
	return ids
}

// HandOff is Announce for a worker: the append's own transaction claims the
// cursors for this sender, which saves a job, a commit and a read. Call the
// result once that has committed, with the newest events of each task.
func (s *Sender) HandOff(b *pgx.Batch, tasks []uuid.UUID) func(newest func(uuid.UUID) []eventlog.Event) {
	term := s.lease.Term()
	if s.draining.Load() || !term.Valid() {
		Announce(b, tasks)
		return func(func(uuid.UUID) []eventlog.Event) {}
	}
	var rows []claimed
	postgres.Collect(b.Queue(handOffSQL, postgres.Keys(tasks), term.ID, s.dispatcher.Crowded()), &rows, scanClaimed)
	return func(newest func(uuid.UUID) []eventlog.Event) {
		for _, row := range rows {
			c := row.cursor
			if taken := row.tag == 1; !taken {
				s.dispatcher.Wake(c.lane, row.due)
				continue
			}
			c.term, c.events = term, owed(newest(c.Task), c.acked)
			if !s.dispatcher.Adopt(c.lane, func() { s.deliver(c) }) {
				go s.commit(&step{cursor: c})
			}
		}
	}
}

// owed returns the events after acked, if events reach back that far.
func owed(events []eventlog.Event, acked int) []eventlog.Event {
	for i, event := range events {
		if event.Seq == acked+1 {
			return events[i:]
		}
	}
	return nil
}

// Reconcile implements jobs.Queue. A hand-off may be on its way to a sender
// right now, so a cursor is freed only when it is seen without one twice.
func (s *Sender) Reconcile(ctx context.Context, term *jobs.Term) error {
	s.endpoints.forgetIdle()
	held, err := postgres.Rows[hold](ctx, s.db, heldSQL, term.ID)
	if err != nil {
		return err
	}
	earlier := s.unattended
	s.unattended = map[hold]bool{}
	for _, h := range held {
		if _, attended := s.sending.Load(h); attended {
			continue
		}
		s.unattended[h] = true
		if earlier[h] {
			if _, err := s.db.Exec(ctx, freeSQL, h.Task, h.ID, h.Prefix, h.Fence); err != nil {
				return err
			}
		}
	}
	return nil
}
