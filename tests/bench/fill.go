package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/tests/rig"
)

//go:embed fill.sql
var fillQueries string

const (
	// originals is how many real tasks the copies are made from. The first is canceled.
	originals = 50
	// longContext holds a twentieth of the copies, so it grows with the store.
	longContext = "00000000-0000-4000-8000-000000000000"
	fillBatch   = 10_000
)

// copiedTables gives, for each table, the column that names the task and the
// values that a copy does not share with its original. Other columns, also
// those of later migrations, are copied as they are.
var copiedTables = []struct {
	name, task string
	changed    map[string]string
}{
	{"tasks", "key", map[string]string{
		"id": "new_key::text", "context_id": "new_context", "created_at": "new_at", "updated_at": "new_at",
	}},
	{"events", "task", map[string]string{
		"once": "md5(once::text || new_key::text)::uuid",
		"body": "convert_to(replace(replace(convert_from(body, 'UTF8'), old_id, new_key::text), old_context, new_context), 'UTF8')",
	}},
	{"push_configs", "task", map[string]string{"created_at": "new_at"}},
	{"attempts", "task", map[string]string{"at": "new_at"}},
}

// filler stores finished tasks of the last day by copying real ones, with
// their events, push configs and attempts. The timestamps inside a copy's
// events stay the original's, and its sealed secrets are not for opening.
type filler struct {
	*stage
	epoch   time.Time
	inserts []string
	copies  int
}

// newFiller runs the originals: short echo tasks with a push config each. Call
// it on a stage of the stock binaries, before any other task is sent.
func (s *stage) newFiller() *filler {
	send := rig.Send{Push: s.cluster.NewReceiver().ConfigWith(pushToken, pushCredentials)}
	s.worker.Terminate()
	s.api.Call("CancelTask", rig.Object{"id": s.api.Start(send)}).Result()
	s.worker.Restart()
	for range originals - 1 {
		s.api.Send(send)
	}
	rig.Eventually(s, "the originals are delivered", func() bool {
		return s.cluster.Count("push_configs WHERE acked < head OR holder IS NOT NULL") == 0
	})
	s.cluster.Exec(postgres.Named(fillQueries, "originals"))

	f := &filler{stage: s, epoch: time.Now().Add(-24 * time.Hour)}
	for _, table := range copiedTables {
		columns := s.cluster.Strings(postgres.Named(fillQueries, "columns"), table.name)
		values := make([]string, len(columns))
		for i, column := range columns {
			if values[i] = cmp.Or(table.changed[column], "original."+column); column == table.task {
				values[i] = "new_key"
			}
		}
		// OFFSET 0 keeps the copies in order, so that rows lie as real ones would.
		f.inserts = append(f.inserts, fmt.Sprintf(
			"INSERT INTO %[1]s (%[2]s) SELECT %[3]s FROM copies, LATERAL (SELECT * FROM %[1]s WHERE %[4]s = old_key OFFSET 0) original",
			table.name, strings.Join(columns, ", "), strings.Join(values, ", "), table.task))
	}
	return f
}

// fillTo adds copies until total tasks are stored, and then does the upkeep
// that Postgres would have done over that time.
func (f *filler) fillTo(total int) {
	start, missing := time.Now(), max(0, total-f.cluster.Count("tasks"))
	rig.Concurrently((missing+fillBatch-1)/fillBatch, runtime.NumCPU(), func(i int) {
		f.copy(f.copies+i*fillBatch, f.copies+min((i+1)*fillBatch, missing)-1)
	})
	f.copies += missing
	f.cluster.Exec("VACUUM ANALYZE")
	f.cluster.Exec("CHECKPOINT")
	f.report("stored", "%d tasks, %d events, %d push configs, %d attempts; %s, filled in %.0f s",
		f.cluster.Count("tasks"), f.cluster.Count("events"), f.cluster.Count("push_configs"), f.cluster.Count("attempts"),
		f.cluster.Strings("SELECT pg_size_pretty(pg_database_size(current_database()))")[0], time.Since(start).Seconds())
}

func (f *filler) copy(first, last int) {
	rig.Check(f, pgx.BeginFunc(f.ctx, f.cluster.DB, func(tx pgx.Tx) error {
		if _, err := tx.Exec(f.ctx, postgres.Named(fillQueries, "copies"), first, last, f.epoch, longContext); err != nil {
			return err
		}
		_, err := tx.Exec(f.ctx, "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; "+strings.Join(f.inserts, "; "))
		return err
	}))
}
