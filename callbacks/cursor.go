package callbacks

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
)

var (
	//go:embed cursor.sql
	cursorQueries string
	fragments     = strings.NewReplacer(
		"{cursor}", postgres.Named(cursorQueries, "cursor"),
		"{ready}", postgres.Named(cursorQueries, "ready"),
	)
	claimSQL    = fragments.Replace(postgres.Named(cursorQueries, "claim"))
	announceSQL = fragments.Replace(postgres.Named(cursorQueries, "announce"))
	handOffSQL  = fragments.Replace(postgres.Named(cursorQueries, "handOff"))
	commitSQL   = postgres.Named(cursorQueries, "commit")
	waitingSQL  = postgres.Named(cursorQueries, "waiting")
	heldSQL     = postgres.Named(cursorQueries, "held")
	freeSQL     = postgres.Named(cursorQueries, "free")
)

// State says whether a config is being delivered to.
type State string

// The states of a config.
const (
	Active State = "active"
	// Disabled configs were answered 410.
	Disabled State = "disabled"
	// Dead configs got nothing through for too long.
	Dead State = "dead"
)

// Outcome is what came of an attempt.
type Outcome string

// The outcomes.
const (
	Delivered  Outcome = "delivered"
	Failed     Outcome = "failed"
	Gone       Outcome = "gone"
	DeadLetter Outcome = "dead_letter"
)

// hold is one claim of one cursor. A config that is deleted and made again
// repeats its fences, but not its prefix.
type hold struct {
	Task   uuid.UUID
	ID     string
	Prefix string
	Fence  int64
}

// cursor is a sender's copy of the row that it holds.
type cursor struct {
	hold
	lane        jobs.Lane
	url, trace  string
	sealed      []byte
	v03         bool
	acked, head int
	snapshotSeq int
	omittedSeq  int
	attempts    int
	failingFor  time.Duration
	state       State
	// covered cursors are under a breaker, which blocked ones may not try.
	covered, blocked bool
	// paced is set once the next attempt has waited for its endpoint's rate.
	paced bool

	term *jobs.Term
	// secrets and header are set at the first attempt.
	secrets secrets
	header  http.Header
	// events are the next ones owed, as far as they are in memory.
	events []eventlog.Event
}

// claimed is a row of the claim and handOff queries.
type claimed struct {
	tag    int
	due    time.Time
	cursor *cursor
}

func scanClaimed(row pgx.CollectableRow) (claimed, error) {
	c := &cursor{state: Active}
	result := claimed{cursor: c}
	var blocked *bool
	err := row.Scan(&result.tag, &result.due, (*[16]byte)(&c.Task), &c.ID, &c.lane.Principal, &c.lane.Name, &c.Prefix, &c.url, &c.trace,
		&c.sealed, &c.v03, &c.Fence, &c.acked, &c.head, &c.snapshotSeq, &c.omittedSeq, &c.attempts, &c.failingFor, &blocked)
	c.covered, c.blocked = blocked != nil, blocked != nil && *blocked
	return result, err
}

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

func (s *Sender) commitAll(ctx context.Context, steps []*step, out []committed) error {
	return s.db.Pipeline(ctx, func(b *pgx.Batch) {
		b.Queue(commitSQL,
			postgres.Column(steps, func(s *step) [16]byte { return s.Task }),
			postgres.Column(steps, func(s *step) string { return s.ID }),
			postgres.Column(steps, func(s *step) string { return s.Prefix }),
			postgres.Column(steps, func(s *step) int64 { return s.Fence }),
			postgres.Column(steps, func(s *step) int32 { return int32(s.acked) }),
			postgres.Column(steps, func(s *step) int32 { return int32(s.attempts) }),
			postgres.Column(steps, func(s *step) int32 { return int32(s.omittedSeq) }),
			postgres.Column(steps, func(s *step) string { return string(s.state) }),
			postgres.Column(steps, func(s *step) bool { return s.keep }),
			postgres.Column(steps, func(s *step) time.Duration { return s.delay }),
			postgres.Column(steps, func(s *step) time.Duration { return s.result.RetryAfter }),
			postgres.Column(steps, func(s *step) string { return string(s.outcome) }),
			postgres.Column(steps, func(s *step) int32 { return int32(s.seq) }),
			postgres.Column(steps, func(s *step) int32 { return int32(s.attempt) }),
			postgres.Column(steps, func(s *step) int16 { return int16(s.result.Status) }),
			postgres.Column(steps, func(s *step) int32 { return int32(min(s.result.Duration, 30*time.Minute).Microseconds()) }),
			postgres.Column(steps, func(s *step) string { return s.result.Cause }),
			postgres.Column(steps, func(s *step) []byte { return s.result.Reply }),
			postgres.Column(steps, func(s *step) bool { return s.park }),
		).Query(func(rows pgx.Rows) error {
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

// Announce adds to an append's pipeline what tells the tasks' cursors of their
// new events, and a job for those that need a sender. tasks must be sorted.
func Announce(b *pgx.Batch, tasks []uuid.UUID) {
	b.Queue(announceSQL, postgres.Keys(tasks), jobs.DeliverKind)
}
