// Package rooms lets agents and people talk in shared rooms: agents through
// ordinary skills, and people through a page that a capability opens.
package rooms

import (
	"context"
	_ "embed"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed rooms.sql
	roomQueries string
	lockSQL     = postgres.Named(roomQueries, "lock")
	createSQL   = postgres.Named(roomQueries, "create")
	memberSQL   = postgres.Named(roomQueries, "member")
	openSQL     = postgres.Named(roomQueries, "open")
	replaceSQL  = postgres.Named(roomQueries, "replace")
	inviteSQL   = postgres.Named(roomQueries, "invite")
	invitedSQL  = postgres.Named(roomQueries, "invited")
	joinSQL     = postgres.Named(roomQueries, "join")
)

const (
	maxMembers        = 50
	maxMemberWatches  = 5
	maxNameLength     = 100
	maxFileNameLength = 255
	maxTextBytes      = 16 << 10
	maxFiles          = 5
	maxFileBytes      = 700_000
	maxPageBytes      = 1 << 20
	maxWaitingPages   = 100
	postsPerMinute    = 30
	invitationLife    = 7 * 24 * time.Hour
)

// changedChannel names a room that gained a message or a watch, or whose capability was replaced.
const changedChannel = "postrider_rooms"

var (
	errNoRoom       = wire.Errorf(wire.NotFound, "input.sessionId names no room that you are a member of")
	errNoInvitation = wire.Errorf(wire.NotFound, "input.invitation is unknown, has expired or was used by someone else")
	errFull         = wire.Errorf(wire.Conflict, "the room is full: it has %d members", maxMembers)
)

// Rooms is all the rooms in one database.
type Rooms struct {
	db    *postgres.DB
	posts *identity.Limiter
	pages waiters
	// due wakes this process's feeder, if it has one.
	due chan struct{}
}

// New returns the rooms in db. Call it before listener runs.
func New(db *postgres.DB, listener *postgres.Listener) *Rooms {
	r := &Rooms{db: db, posts: identity.NewLimiter(postsPerMinute, time.Minute, "posts a minute for each room"), due: make(chan struct{}, 1)}
	r.pages.byRoom, r.pages.closed = map[string]map[chan struct{}]bool{}, make(chan struct{})
	listener.On(changedChannel,
		func(room string) { r.pages.wake(room); signal(r.due) },
		func() { r.pages.wakeAll(); signal(r.due) })
	return r
}

// Room is a room at one moment.
type Room struct {
	ID           uuid.UUID `json:"sessionId"`
	Name         string    `json:"name"`
	LastSequence int       `json:"lastSequence"`
}

type member struct {
	Room            uuid.UUID
	Principal, Name string
	Owner           bool
}

// member answers alike for a room that does not exist and one of strangers.
func (r *Rooms) member(ctx context.Context, sessionID, principal string) (member, error) {
	if sessionID == "" {
		return member{}, wire.Invalid("input.sessionId", "is required")
	}
	id, err := uuid.Parse(sessionID)
	if err != nil {
		return member{}, errNoRoom
	}
	return one[member](ctx, r.db, errNoRoom, memberSQL, id, principal)
}

func (r *Rooms) invited(ctx context.Context, invitation, principal string) (Room, error) {
	return one[Room](ctx, r.db, errNoInvitation, invitedSQL, hash(invitation), principal)
}

// locked runs the queued statements while it holds the room's lock.
func (r *Rooms) locked(ctx context.Context, room uuid.UUID, queue func(*pgx.Batch)) error {
	return r.db.Pipeline(ctx, func(b *pgx.Batch) {
		b.Queue(lockSQL, room)
		queue(b)
	})
}

// one returns a query's only row, or the error missing.
func one[T any](ctx context.Context, db *postgres.DB, missing error, sql string, args ...any) (row T, err error) {
	rows, err := postgres.Rows[T](ctx, db, sql, args...)
	switch {
	case err != nil:
		return row, err
	case len(rows) == 0:
		return row, missing
	}
	return rows[0], nil
}
