package tasks

import (
	"context"
	_ "embed"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed head.sql
	headQueries string
	headColumns = strings.NewReplacer("{head}", postgres.Named(headQueries, "head"))
	headsSQL    = headColumns.Replace(postgres.Named(headQueries, "heads"))
	onceSQL     = postgres.Named(headQueries, "once")
)

// ErrNotFound is also the answer for another principal's task.
var ErrNotFound = wire.Errorf(wire.TaskNotFound, "task not found")

// Phase is where a task stands with the workers. Clients see only its state.
type Phase string

// The phases.
const (
	Queued  Phase = "queued"
	Running Phase = "running"
	// Detached tasks are working elsewhere, and advance by reports.
	Detached Phase = "detached"
	// Waiting tasks need a follow-up message.
	Waiting Phase = "waiting"
	// Unapproved tasks need an approver's decision.
	Unapproved Phase = "unapproved"
	Done       Phase = "done"
)

// Head is a task's row at one moment.
type Head struct {
	// Key is also the task's id as its action sees it.
	Key                             uuid.UUID
	Principal, ID, ContextID, Skill string
	State                           wire.State
	Phase                           Phase
	Fence                           int64
	// TurnSeq is the event with the current message, and RunSeq the last one
	// before that message's first run.
	LastSeq, TurnSeq, RunSeq int
	Bytes                    int
	// Attempt counts this turn's runs, and Losses those whose worker vanished.
	Attempt, Losses int
	Writes          int
	Watched         bool
	Holder          *uuid.UUID
	Checkpoint      []byte
	ReportHash      []byte
}

func scanHead(row pgx.CollectableRow, more ...any) (*Head, error) {
	var h Head
	var state int16
	err := row.Scan(append([]any{
		(*[16]byte)(&h.Key), &h.Principal, &h.ID, &h.ContextID, &h.Skill, &state, (*string)(&h.Phase), &h.Fence,
		&h.LastSeq, &h.TurnSeq, &h.RunSeq, &h.Bytes, &h.Attempt, &h.Losses, &h.Writes, &h.Watched,
		&h.Holder, &h.Checkpoint, &h.ReportHash,
	}, more...)...)
	h.State = wire.StateOf(state)
	return &h, err
}

// Head returns the task with this key, whoever owns it, or ErrNotFound.
func (l *Log) Head(ctx context.Context, key uuid.UUID) (*Head, error) {
	head, err := l.heads.Do(ctx, key)
	if err == nil && head == nil {
		return nil, ErrNotFound
	}
	return head, err
}

func (l *Log) readHeads(ctx context.Context, keys []uuid.UUID, out []*Head) error {
	var heads []*Head
	err := l.db.Pipeline(ctx, func(b *pgx.Batch) {
		postgres.Collect(b.Queue(headsSQL, postgres.Keys(keys)), &heads, func(row pgx.CollectableRow) (*Head, error) { return scanHead(row) })
	})
	byKey := make(map[uuid.UUID]*Head, len(heads))
	for _, head := range heads {
		byKey[head.Key] = head
	}
	for i, key := range keys {
		out[i] = byKey[key]
	}
	return err
}

// ChosenKey is the key of a task whose id the client chose. The id of any
// other task is its key.
func ChosenKey(principal, id string) uuid.UUID { return wire.DeriveKey("task", principal, id) }

// MessageKey is the idempotency key of the event that carries a client's message.
func MessageKey(principal, messageID string) uuid.UUID {
	return wire.DeriveKey("message", principal, messageID)
}

// Find returns a principal's task by its id, or ErrNotFound.
func (l *Log) Find(ctx context.Context, principal, id string) (*Head, error) {
	keys := []uuid.UUID{ChosenKey(principal, id)}
	if key, err := uuid.Parse(id); err == nil {
		keys = []uuid.UUID{key, keys[0]}
	}
	for _, key := range keys {
		head, err := l.heads.Do(ctx, key)
		if err != nil || head != nil && head.Principal == principal && head.ID == id {
			return head, err
		}
	}
	return nil, ErrNotFound
}

// position is an event's place in a log.
type position struct {
	Task uuid.UUID
	Seq  int
}

// findOnce returns where the event with this idempotency key is, or nil.
func (l *Log) findOnce(ctx context.Context, once uuid.UUID) (*position, error) {
	found, err := postgres.Rows[position](ctx, l.db, onceSQL, once)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}
