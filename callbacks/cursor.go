package callbacks

import (
	_ "embed"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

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
	var bodies [][]byte
	err := row.Scan(&result.tag, &result.due, (*[16]byte)(&c.Task), &c.ID, &c.lane.Principal, &c.lane.Name, &c.Prefix, &c.url, &c.trace,
		&c.sealed, &c.v03, &c.Fence, &c.acked, &c.head, &c.snapshotSeq, &c.omittedSeq, &c.attempts, &c.failingFor, &blocked, &bodies)
	for i := 0; i < len(bodies) && bodies[i] != nil; i++ {
		c.events = append(c.events, eventlog.Event{Seq: c.acked + 1 + i, Body: bodies[i]})
	}
	c.covered, c.blocked = blocked != nil, blocked != nil && *blocked
	return result, err
}

// Announce adds to an append's pipeline what tells the tasks' cursors of their
// new events, and a job for those that need a sender. tasks must be sorted.
func Announce(b *pgx.Batch, tasks []uuid.UUID) {
	b.Queue(announceSQL, postgres.Keys(tasks), jobs.DeliverKind)
}
