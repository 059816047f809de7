package tasks

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/postrider/postrider/internal/batch"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/wire"
)

var expiredSQL = postgres.Named(runQueries, "expired")

// end gives a task a terminal status from outside its run, and has its action
// told. It does nothing if the task has moved on since head was read.
func (l *Log) end(ctx context.Context, head *Head, status wire.Event) (ended bool, err error) {
	w := &write{head: head, phase: Done, tellAction: head.RunSeq > 0}
	if err := w.add(status); err != nil {
		return false, err
	}
	length, err := l.append(ctx, w)
	return length > 0, err
}

// Cancel returns the task's head once it is canceled. That is stored before the
// action hears of it, so it holds whatever the action does. A repeat changes nothing.
func (l *Log) Cancel(ctx context.Context, head *Head) (_ *Head, err error) {
	for head.State != wire.Canceled {
		if head.Phase == Done {
			return nil, wire.Errorf(wire.TaskNotCancelable, "the task has already ended as %s", head.State)
		}
		if _, err = l.end(ctx, head, wire.StatusEvent(wire.Canceled, "")); err == nil {
			head, err = l.Head(ctx, head.Key)
		}
		if err != nil {
			return nil, err
		}
	}
	return head, nil
}

// TellLater queues a job that tells the action of an ended task so.
func (l *Log) TellLater(ctx context.Context, head *Head) error {
	return l.db.Pipeline(ctx, func(b *pgx.Batch) {
		jobs.EnqueueCancellation(b, head.Skill, jobs.Cancellation{Task: head.Key, Fence: head.Fence}, 0)
	})
}

// Expire ends the tasks that have been detached or waiting for too long.
func (l *Log) Expire(ctx context.Context) error {
	for {
		due, err := postgres.Rows[Hold](ctx, l.db, expiredSQL, batch.MaxItems)
		if err != nil {
			return err
		}
		var group errgroup.Group
		for _, task := range due {
			group.Go(func() error {
				head, err := l.Head(ctx, task.Key)
				if err == nil && head.Fence == task.Fence {
					_, err = l.end(ctx, head, timeoutOf(head.Phase))
				}
				if errors.Is(err, ErrNotFound) {
					return nil
				}
				return err
			})
		}
		if err := group.Wait(); err != nil || len(due) < batch.MaxItems {
			return err
		}
	}
}

func timeoutOf(phase Phase) wire.Event {
	switch phase {
	case Unapproved:
		return wire.StatusEvent(wire.Rejected, "timed out: nobody approved the task")
	case Waiting:
		return wire.StatusEvent(wire.Failed, "timed out: no follow-up message came")
	default:
		return wire.StatusEvent(wire.Failed, "timed out: the action did not report an end")
	}
}
