package rooms

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed watches.sql
	watchQueries string
	watchSQL     = postgres.Named(watchQueries, "watch")
	watchingSQL  = postgres.Named(watchQueries, "watching")
	claimSQL     = postgres.Named(watchQueries, "claim")
	releaseSQL   = postgres.Named(watchQueries, "release")
	forgetSQL    = postgres.Named(watchQueries, "forget")
)

const (
	// feedsAtOnce bounds the watches that a worker feeds, and so its pages in memory.
	feedsAtOnce = 64
	// detachPause is the wait for a watch whose run has not detached yet.
	detachPause = 50 * time.Millisecond
)

var errWatches = wire.Errorf(wire.Conflict, "you have %d watches on this room already: cancel one", maxMemberWatches)

type watchInput struct {
	SessionID string `json:"sessionId"`
	After     *int   `json:"after"`
}

type watchAction struct {
	action[watchInput]
	rooms *Rooms
}

// Cancel implements actions.Canceler.
func (a watchAction) Cancel(ctx context.Context, run *actions.Run) error {
	_, err := a.rooms.db.Exec(ctx, forgetSQL, run.TaskID)
	return err
}

func (r *Rooms) watch(ctx context.Context, req request[watchInput]) (work, error) {
	if after := req.input.After; after != nil {
		if _, err := checkRange("input.", *after, 0); err != nil {
			return nil, err
		}
	}
	me, err := r.member(ctx, req.input.SessionID, req.principal)
	return func(ctx context.Context, run *actions.Run) ([]wire.Part, error) {
		outcome := error(errWatches)
		err := r.locked(ctx, me.Room, func(b *pgx.Batch) {
			b.Queue(watchSQL, me.Room, run.TaskID, req.principal, req.input.After, maxMemberWatches)
			b.Queue(watchingSQL, run.TaskID, changedChannel).Exec(func(tag pgconn.CommandTag) error {
				if tag.RowsAffected() > 0 {
					outcome = actions.ErrDetached
				}
				return nil
			})
			b.Queue(lastSQL, me.Room).Exec(func(tag pgconn.CommandTag) error {
				if tag.RowsAffected() == 0 {
					outcome = errNoRoom // it has expired since the task was accepted
				}
				return nil
			})
		})
		if err != nil {
			return nil, err
		}
		return nil, outcome
	}, err
}

// cursor is a watch, the last message that its task is known to have, and the last that it gets next.
type cursor struct {
	Task, Room   uuid.UUID
	Fed, PageEnd int
}

// Feed appends rooms' messages to the tasks that watch them, until ctx ends.
// Every worker runs it. What a dead worker had claimed is free after lease.
func (r *Rooms) Feed(ctx context.Context, log *tasks.Log, lease time.Duration) {
	var feeding sync.WaitGroup
	defer feeding.Wait()
	slots, sweep := make(chan struct{}, feedsAtOnce), time.Tick(jobs.SweepPeriod)
	for {
		claimed, err := postgres.Rows[cursor](ctx, r.db, claimSQL, cap(slots)-len(slots), lease, wire.DefaultPageSize)
		if err != nil {
			warn(ctx, err)
			claimed = nil
		}
		for _, watch := range claimed {
			slots <- struct{}{}
			feeding.Go(func() {
				// A stopping worker ends its turn, or the watch would wait out the claim.
				turn, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease)
				defer cancel()
				pause, err := r.feed(turn, log, watch)
				warn(ctx, err)
				<-slots
				time.AfterFunc(pause, func() { signal(r.due) })
			})
		}
		select {
		case <-r.due:
		case <-sweep:
		case <-ctx.Done():
			return
		}
	}
}

// warn leaves outages to the lease, which logs each once.
func warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !postgres.Unavailable(err) {
		slog.Warn("could not feed a room's watch, and will try again", "error", err)
	}
}

// feed gives a watch one page, and lets go of it until after pause. The cursor
// moves only after the events are committed, so a crash repeats and never skips.
func (r *Rooms) feed(ctx context.Context, log *tasks.Log, watch cursor) (pause time.Duration, err error) {
	page, err := r.read(ctx, watch.Room, watch.Fed, max(0, watch.PageEnd-watch.Fed), false)
	expired := errors.Is(err, errNoRoom)
	if err != nil && !expired {
		return 0, err
	}
	for {
		head, err := log.Head(ctx, watch.Task)
		switch {
		case errors.Is(err, tasks.ErrNotFound) || err == nil && head.Phase == tasks.Done:
			_, err := r.db.Exec(ctx, forgetSQL, watch.Task)
			return 0, err
		case err != nil:
			return 0, err
		case len(page.Messages) == 0 && !expired:
			return 0, r.release(ctx, watch, 0)
		case head.Phase != tasks.Detached:
			// Its run may yet be repeated, and that would discard earlier output.
			return detachPause, r.release(ctx, watch, detachPause)
		case expired:
			end := wire.StatusEvent(wire.Failed, "the room was deleted, since nobody had written in it for a long time")
			if err := log.Report(ctx, head, "", []wire.Event{end}, 0); err != nil {
				return 0, err
			}
			continue
		}
		added, err := report(ctx, log, head, page.Messages)
		if err != nil {
			return 0, err
		}
		if added {
			watch.Fed = page.NextAfter
			return 0, r.release(ctx, watch, 0)
		}
	}
}

func (r *Rooms) release(ctx context.Context, watch cursor, pause time.Duration) error {
	_, err := r.db.Exec(ctx, releaseSQL, watch.Task, watch.Fed, pause)
	return err
}

// report adds a page to a task in one commit, and once however often it is called.
// If the page is not added and there is no error, the task has ended.
func report(ctx context.Context, log *tasks.Log, head *tasks.Head, messages []Message) (added bool, err error) {
	events := make([]wire.Event, len(messages))
	for i, message := range messages {
		parts, err := data(message)
		if err != nil {
			return false, err
		}
		events[i] = wire.ArtifactEvent(parts...)
		events[i].ArtifactUpdate.Artifact.ArtifactID = "message-" + strconv.Itoa(message.Sequence)
	}
	key := head.Key.String() + " " + events[0].ArtifactUpdate.Artifact.ArtifactID
	err = log.Report(ctx, head, key, events, 0)
	added = err == nil
	refusal, refused := errors.AsType[*wire.Error](err)
	// A full task gets what fits together with its end, so no part of a page is ever repeated.
	for fit := len(events) - 1; fit >= 0 && refused && refusal.Reason == wire.TooLarge; fit-- {
		text := fmt.Sprintf(`the watch is full, since %s: start another with "after": %d`, refusal.Message, messages[fit].Sequence-1)
		err = log.Report(ctx, head, key, append(events[:fit:fit], wire.StatusEvent(wire.Failed, text)), 0)
		refusal, refused = errors.AsType[*wire.Error](err)
	}
	if refused && (refusal.Reason == wire.Conflict || refusal.Reason == wire.TaskNotFound) {
		return false, nil
	}
	return added, err
}
