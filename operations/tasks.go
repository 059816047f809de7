package operations

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed tasks.sql
	taskQueries   string
	taskParts     = strings.NewReplacer("{task}", postgres.Named(taskQueries, "task"), "{range}", postgres.Named(taskQueries, "range"))
	principalsSQL = postgres.Named(taskQueries, "principals")
	byKeysSQL     = taskParts.Replace(postgres.Named(taskQueries, "byKeys"))
	newestSQL     = taskParts.Replace(postgres.Named(taskQueries, "newest"))
	oneTaskSQL    = taskParts.Replace(postgres.Named(taskQueries, "oneTask"))
)

// State is a task's state as people write it, such as input-required.
type State string

// States lists every state.
var States = postgres.Column(wire.States, func(s wire.State) State { return State(s.Short()) })

// Scan reads a state's number. 0, which an artifact's event has, is the empty state.
func (s *State) Scan(number any) error {
	stored, _ := number.(int64)
	*s = State(wire.StateOf(int16(stored)).Short())
	return nil
}

func (s State) wire() wire.State { return wire.StateOf(int16(slices.Index(States, s) + 1)) }

// Terminal reports whether nothing can follow the state.
func (s State) Terminal() bool { return s.wire().Terminal() }

// Task is the head of a task's log.
type Task struct {
	// Key is unique among all principals, which an ID that a client chose is not.
	Key       uuid.UUID   `json:"key"`
	ID        string      `json:"id"`
	Principal string      `json:"principal"`
	ContextID string      `json:"context_id"`
	Skill     string      `json:"skill"`
	State     State       `json:"state"`
	Phase     tasks.Phase `json:"phase"`
	CreatedAt time.Time   `json:"created_at"`
	UpdatedAt time.Time   `json:"updated_at"`
	Events    int         `json:"events"`
}

// Search selects tasks. An empty field lets all through.
type Search struct {
	// ID is a task's id or key, a messageId or a webhook id.
	ID        string
	Principal string
	State     State
	Page      Page
}

// Tasks lists tasks, the most recently updated first. Its time grows with the
// number of principals, unless one is given, but not with the number of tasks.
func (o *Operator) Tasks(ctx context.Context, search Search) (list List[Task], err error) {
	if err := checkText(search.ID, search.Principal); err != nil {
		return list, err
	}
	wanted := wire.States
	if search.State != "" {
		if wanted = []wire.State{search.State.wire()}; wanted[0] == "" {
			return list, wire.Invalid("state", "must be one of %v", States)
		}
	}
	states := postgres.Column(wanted, wire.State.Number)
	list.Items, list.Next, err = callbacks.Paged(search.Page.asked(),
		func(t Task) callbacks.Place { return callbacks.Place{At: t.UpdatedAt, Task: t.Key} },
		func(from callbacks.Place, limit int) ([]Task, error) {
			if search.ID == "" {
				return postgres.Rows[Task](ctx, o.db, newestSQL, search.Principal, states, from.At, from.Task, limit)
			}
			keys, messages, err := o.keysOf(ctx, search.ID, search.Principal)
			if err != nil {
				return nil, err
			}
			return postgres.Rows[Task](ctx, o.db, byKeysSQL, keys, messages, search.Principal, states, from.At, from.Task, limit)
		})
	return list, err
}

// keysOf returns the keys of the tasks and of the messages that id may stand for.
func (o *Operator) keysOf(ctx context.Context, id, principal string) (keys, messages []uuid.UUID, err error) {
	principals := []string{principal}
	if principal == "" {
		principals, err = postgres.Values[string](ctx, o.db, principalsSQL)
	}
	for _, principal := range principals {
		keys, messages = append(keys, tasks.ChosenKey(principal, id)), append(messages, tasks.MessageKey(principal, id))
	}
	if key, err := uuid.Parse(id); err == nil {
		keys = append(keys, key)
	} else if key, found := callbacks.TaskOfWebhook(id); found {
		keys = append(keys, key)
	}
	return keys, messages, err
}

// Find returns the one task that id stands for, as in Search. principal may be
// empty, unless several principals use the id.
func (o *Operator) Find(ctx context.Context, id, principal string) (*Task, error) {
	if id == "" {
		return nil, wire.Invalid("the id", "is required")
	}
	found, err := o.Tasks(ctx, Search{ID: id, Principal: principal})
	switch {
	case err != nil:
		return nil, err
	case len(found.Items) == 0:
		return nil, wire.Errorf(wire.TaskNotFound, "no task has this task id, message id or webhook id")
	case len(found.Items) > 1:
		return nil, wire.Errorf(wire.Conflict, "several tasks have this id: give the principal too, or the task's key")
	}
	return &found.Items[0], nil
}

// Task returns the task with this key.
func (o *Operator) Task(ctx context.Context, key uuid.UUID) (*Task, error) {
	found, err := postgres.Rows[Task](ctx, o.db, oneTaskSQL, key)
	if len(found) == 0 {
		return nil, cmp.Or(err, error(tasks.ErrNotFound))
	}
	return &found[0], err
}

// Cancel ends a task as its owner's CancelTask would.
func (o *Operator) Cancel(ctx context.Context, key uuid.UUID) (*Task, error) {
	head, err := o.log.Head(ctx, key)
	if err == nil {
		_, err = o.log.Cancel(ctx, head)
	}
	if err != nil {
		return nil, err
	}
	return o.Task(ctx, key)
}
