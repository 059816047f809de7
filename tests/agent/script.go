package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// script reads its message's first part as steps, separated by semicolons:
//
//	chunks N [SIZE]  append N parts, "0", "1", … padded to SIZE bytes, to the artifact "chunks"
//	put TEXT         set the artifact "result", replacing an earlier one
//	say TEXT         report progress
//	reply TEXT       answer with a bare message
//	ids              report the ids and history that the executor sees, as the artifact "ids"
//	wait PATH        pause until the file exists, noting in PATH.log what happens
//	ask, authorize, reject, fail, complete [TEXT]   end the turn in that state
//	error TEXT, panic TEXT
//
// A script that runs to its end completes the task.
type script struct{}

var endings = map[string]a2a.TaskState{
	"ask": a2a.TaskStateInputRequired, "authorize": a2a.TaskStateAuthRequired,
	"reject": a2a.TaskStateRejected, "fail": a2a.TaskStateFailed, "complete": a2a.TaskStateCompleted,
}

var errNotRead = errors.New("events are no longer read")

func (script) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		emit := func(event a2a.Event) error {
			if !yield(event, nil) {
				return errNotRead
			}
			return nil
		}
		for step := range strings.SplitSeq(call.Message.Parts[0].Text(), ";") {
			verb, text, _ := strings.Cut(strings.TrimSpace(step), " ")
			if err := perform(ctx, call, verb, text, emit); err != nil {
				if !errors.Is(err, errNotRead) {
					yield(nil, err)
				}
				return
			}
		}
	}
}

func (script) Cancel(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCanceled, nil), nil)
	}
}

func perform(ctx context.Context, call *a2asrv.ExecutorContext, verb, text string, emit func(a2a.Event) error) error {
	message := a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text))
	if state, ends := endings[verb]; ends {
		return emit(a2a.NewStatusUpdateEvent(call, state, message))
	}
	switch verb {
	case "chunks":
		return chunks(call, text, emit)
	case "put":
		return emit(artifact(call, "result", a2a.NewTextPart(text)))
	case "say":
		return emit(a2a.NewStatusUpdateEvent(call, a2a.TaskStateWorking, message))
	case "reply":
		return emit(message)
	case "ids":
		return emit(artifact(call, "ids", a2a.NewDataPart(seenBy(call))))
	case "wait":
		return wait(ctx, text)
	case "error":
		return errors.New(text)
	case "panic":
		panic(text)
	}
	return fmt.Errorf("there is no step %q", verb)
}

func artifact(call *a2asrv.ExecutorContext, id a2a.ArtifactID, part *a2a.Part) *a2a.TaskArtifactUpdateEvent {
	event := a2a.NewArtifactEvent(call, part)
	event.Artifact.ID = id
	return event
}

func chunks(call *a2asrv.ExecutorContext, arguments string, emit func(a2a.Event) error) error {
	var count, size int
	if _, err := fmt.Sscan(arguments+" 0", &count, &size); err != nil {
		return fmt.Errorf("chunks %s: %w", arguments, err)
	}
	for i := range count {
		text := fmt.Sprint(i)
		event := artifact(call, "chunks", a2a.NewTextPart(text+strings.Repeat(".", max(0, size-len(text)))))
		event.Append, event.LastChunk = i > 0, i == count-1
		if i == 0 {
			event.Artifact.Name, event.Artifact.Metadata = "numbers", map[string]any{"count": count}
		}
		if err := emit(event); err != nil {
			return err
		}
	}
	return nil
}

func seenBy(call *a2asrv.ExecutorContext) map[string]any {
	history, question := []string{}, ""
	if call.StoredTask != nil {
		question = call.StoredTask.Status.Message.Parts[0].Text()
		for _, message := range call.StoredTask.History {
			history = append(history, message.Parts[0].Text())
		}
	}
	return map[string]any{
		"principal": call.User.Name, "taskId": call.TaskID, "contextId": call.ContextID,
		"messageTaskId": call.Message.TaskID, "messageContextId": call.Message.ContextID,
		"history": history, "question": question,
	}
}

func wait(ctx context.Context, path string) error {
	log, err := os.OpenFile(path+".log", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	fmt.Fprintln(log, "arrived")
	for {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			fmt.Fprintln(log, "interrupted")
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
}
