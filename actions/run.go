package actions

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

// ErrDetached is for an action to return. It leaves the task working without a
// worker. It then advances by reports, until its timeout.
var ErrDetached = errors.New("the task goes on elsewhere")

// lookedUpReferences bounds the queries that one message can cause.
const lookedUpReferences = 100

// Run is one go of an action at one message.
//
// Agents key their memory on ids, so every task and context id in it is one
// that no other principal can produce.
type Run struct {
	*tasks.Turn
	Skill             *Skill
	Principal         string
	TaskID, ContextID string
	// Attempt counts the runs at this message, from 1.
	Attempt int
	// FollowUp is set for every message but the task's first.
	FollowUp bool

	log  *tasks.Log
	head *tasks.Head
	term *jobs.Term
	*output
}

func newRun(ctx context.Context, log *tasks.Log, skill *Skill, head *tasks.Head, turn *tasks.Turn) (*Run, error) {
	run := &Run{
		Turn: turn, Skill: skill, Principal: head.Principal,
		TaskID: head.Key.String(), ContextID: wire.DeriveKey("context", head.Principal, head.ContextID).String(),
		Attempt: head.Attempt, FollowUp: head.TurnSeq > 1,
		log: log, head: head, output: &output{checkpoint: head.Checkpoint},
	}
	wire.Event{Message: run.Message}.Address(run.TaskID, run.ContextID)
	return run, run.translateReferences(ctx, run.Message)
}

func (r *Run) translateReferences(ctx context.Context, message *wire.Message) error {
	for i, id := range message.ReferenceTaskIDs {
		key := wire.DeriveKey("reference", r.Principal, id)
		if i < lookedUpReferences {
			if head, err := r.log.Find(ctx, r.Principal, id); err == nil {
				key = head.Key
			} else if !errors.Is(err, tasks.ErrNotFound) {
				return err
			}
		}
		message.ReferenceTaskIDs[i] = key.String()
	}
	return nil
}

// ReferencedCheckpoints returns the checkpoints of those of the principal's
// tasks that the message refers to.
func (r *Run) ReferencedCheckpoints(ctx context.Context) (checkpoints [][]byte, err error) {
	ids := r.Message.ReferenceTaskIDs
	for _, id := range ids[:min(len(ids), lookedUpReferences)] {
		// By now each is the key of one of the principal's tasks, or of none.
		head, err := postgres.Persist(ctx, func() (*tasks.Head, error) { return r.log.Head(ctx, uuid.MustParse(id)) })
		if err == nil {
			checkpoints = append(checkpoints, head.Checkpoint)
		} else if !errors.Is(err, tasks.ErrNotFound) {
			return nil, err
		}
	}
	return checkpoints, nil
}

// ID is unique to this run.
func (r *Run) ID() string { return fmt.Sprintf("%s_%d", r.TaskID, r.head.Fence) }

// AwaitLease returns once this worker is sure that the run is still its own.
// Call it just before a request that starts work elsewhere.
func (r *Run) AwaitLease(ctx context.Context) error { return r.term.Await(ctx) }

// Earlier returns the task as it stood when this message came, or nil if the
// message is its first.
func (r *Run) Earlier(ctx context.Context) (*wire.Task, error) {
	if !r.FollowUp {
		return nil, nil
	}
	return r.taskAt(ctx, r.head.TurnSeq-1)
}

// Task returns the task as it is now, with all that the run has emitted.
func (r *Run) Task(ctx context.Context) (*wire.Task, error) {
	if r.writer != nil {
		_ = r.Flush() // output that was refused is not part of the task
	}
	head, err := postgres.Persist(ctx, func() (*tasks.Head, error) { return r.log.Head(ctx, r.head.Key) })
	if err != nil {
		return nil, err
	}
	return r.taskAt(ctx, head.LastSeq)
}

func (r *Run) taskAt(ctx context.Context, seq int) (*wire.Task, error) {
	task, err := postgres.Persist(ctx, func() (*wire.Task, error) { return r.log.Task(ctx, r.head.Key, seq, true) })
	if err != nil {
		return nil, err
	}
	wire.Event{Task: task}.Address(r.TaskID, r.ContextID)
	for i := range task.History {
		if message := &task.History[i]; message.Role == wire.RoleUser {
			if err := r.translateReferences(ctx, message); err != nil {
				return nil, err
			}
		}
	}
	return task, nil
}

// before returns the task as it was when it began working on this message.
func (r *Run) before(ctx context.Context) (*wire.Task, error) {
	task, err := r.log.Task(ctx, r.head.Key, max(r.head.RunSeq, r.head.TurnSeq), true)
	if err != nil {
		return nil, err
	}
	var fold wire.Fold
	fold.Apply(wire.Event{Task: task})
	fold.Apply(wire.StatusEvent(wire.Working, ""))
	return &fold.Task, nil
}

// Reporting returns where, and with what token, output for this run may be
// posted from elsewhere. The token works once this returns, and until the run
// is ended or replaced. Each call voids the token before it.
func (r *Run) Reporting() (url, token string, err error) {
	if r.writer == nil {
		return "", "", tasks.ErrRunOver
	}
	token, hash := tasks.NewReportToken(r.head.Key)
	if err := r.write(tasks.Output{ReportHash: hash, Later: true}); err != nil {
		return "", "", err
	}
	return r.BaseURL + tasks.ReportPath, token, r.Flush()
}

func (r *Run) canResume() bool {
	resumer, ok := r.Skill.Action.(Resumer)
	return ok && resumer.CanResume(r)
}

// repeatable reports whether another run may take this one's place.
func (r *Run) repeatable() bool { return r.Skill.Idempotent || r.canResume() }
