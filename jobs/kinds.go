// Package jobs gets work to workers and keeps it moving: River's jobs wake
// them, dispatchers share their slots fairly, and leases free what a dead
// worker held.
//
// A job only says where to look. The rows of tasks and cursors are the truth,
// so a job that is lost or repeated costs time and nothing else.
package jobs

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

const enqueueSQL = "SELECT enqueue($1, $2, $3)"

// DeliverKind is the kind of job that gives waiting cursors a sender.
const DeliverKind = "deliver"

// Each skill has kinds of its own, so that only a worker that has the skill
// fetches them. A kind's alphabet is narrower than a skill id's.
func skillKind(verb, skill string) string {
	sum := sha256.Sum256([]byte(skill))
	return verb + ":" + hex.EncodeToString(sum[:8])
}

// Lane is one queue: a principal's runs of a skill, or an endpoint's cursors.
type Lane struct {
	Principal string `json:"principal"`
	// Name is the skill's id or the endpoint's.
	Name string `json:"name"`
}

// wakeUp says that work in these lanes became due at Since.
type wakeUp struct {
	kind  string
	Lanes []Lane    `json:"lanes"`
	Since time.Time `json:"since"`
}

func (w wakeUp) Kind() string { return w.kind }

// Cancellation asks that an action be told that its task was ended.
type Cancellation struct {
	kind string
	Task uuid.UUID `json:"task"`
	// Fence is the task's once it is ended. With any other, the ending lost a race.
	Fence int64 `json:"fence"`
	// Holder ran the action at the time. It tells the action, unless it has died.
	Holder *uuid.UUID `json:"holder"`
}

// Kind is for River.
func (c Cancellation) Kind() string { return c.kind }

// Ping asks for a test callback, whose URL and sealed secrets are in a row of their own.
type Ping struct {
	Principal string    `json:"principal"`
	ID        uuid.UUID `json:"id"`
}

// Kind is for River.
func (Ping) Kind() string { return "ping" }

// EnqueuePing adds a job to a pipeline.
func EnqueuePing(b *pgx.Batch, job Ping) { b.Queue(enqueueSQL, job.Kind(), job, time.Duration(0)) }

// EnqueueRuns adds to a pipeline one job for each skill among the lanes.
func EnqueueRuns(b *pgx.Batch, lanes map[Lane]bool) {
	bySkill := map[string][]Lane{}
	for lane := range lanes {
		bySkill[lane.Name] = append(bySkill[lane.Name], lane)
	}
	for skill, lanes := range bySkill {
		b.Queue(enqueueSQL, skillKind("run", skill), wakeUp{Lanes: lanes}, time.Duration(0))
	}
}

// EnqueueDeliveries adds to a pipeline a job that wakes endpoints' lanes.
func EnqueueDeliveries(b *pgx.Batch, lanes ...Lane) {
	if len(lanes) > 0 {
		b.Queue(enqueueSQL, DeliverKind, wakeUp{Lanes: lanes}, time.Duration(0))
	}
}

// EnqueueCancellation adds to a pipeline a job that runs after delay.
func EnqueueCancellation(b *pgx.Batch, skill string, job Cancellation, delay time.Duration) {
	b.Queue(enqueueSQL, skillKind("cancel", skill), job, delay)
}
