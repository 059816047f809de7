package actions

import (
	"context"
	"errors"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/postrider/postrider/wire"
)

// Executor runs an agent that was written for the official Go SDK.
type Executor struct{ Agent a2asrv.AgentExecutor }

// Run implements Action. The agent's events stop being read at the first one that
// ends the turn. Unlike in the SDK, auth-required does so, and a message does not.
func (e Executor) Run(ctx context.Context, run *Run) error {
	ctx, call, err := executorContext(ctx, run)
	if err != nil {
		return err
	}
	// The api that took the message may not have had this executor.
	err = e.check(ctx, *run.Message)
	if refusal, refused := errors.AsType[*wire.Error](err); refused {
		return run.Emit(wire.StatusEvent(wire.Rejected, refusal.Message))
	} else if err != nil {
		return err
	}
	call.Message = sdkMessage(run.Message)
	earlier, err := run.Earlier(ctx)
	if err != nil {
		return err
	}
	if earlier != nil {
		earlier.History = append(earlier.History, *run.Message)
		call.StoredTask = sdkTask(earlier)
	}
	err = guarded(func() error { return relay(ctx, run, e.Agent.Execute(ctx, call)) })
	e.cleanUp(ctx, run, call, err)
	return err
}

func relay(ctx context.Context, run *Run, output iter.Seq2[a2a.Event, error]) error {
	for item, err := range output {
		if err != nil {
			return err
		}
		event, err := fromSDK(item)
		if err != nil {
			return &Failure{Text: "the action's output is not valid: it cannot be written as JSON", Cause: err}
		}
		events := []wire.Event{event}
		if event.Task != nil {
			if events, err = run.Changes(ctx, event.Task); err != nil {
				return err
			}
		}
		if err := run.Emit(events...); err != nil || run.Over() {
			return err
		}
	}
	return nil
}

// Cancel implements Canceler. The task has ended already, so what the agent
// yields is dropped.
func (e Executor) Cancel(ctx context.Context, run *Run) error {
	ctx, call, err := executorContext(ctx, run)
	if err != nil {
		return err
	}
	task, err := run.Task(ctx)
	if err != nil {
		return err
	}
	call.StoredTask = sdkTask(task)
	for _, err = range e.Agent.Cancel(ctx, call) {
		if err != nil {
			break
		}
	}
	e.cleanUp(ctx, run, call, err)
	return err
}

func (e Executor) cleanUp(ctx context.Context, run *Run, call *a2asrv.ExecutorContext, cause error) {
	cleaner, cleans := e.Agent.(a2asrv.AgentExecutionCleaner)
	if !cleans {
		return
	}
	if errors.Is(cause, ErrDetached) {
		cause = nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	var result a2a.SendMessageResult
	if task, err := run.Task(ctx); err == nil && cause == nil {
		result = sdkTask(task)
	}
	cleaner.Cleanup(ctx, call, result, cause)
}

func executorContext(ctx context.Context, run *Run) (context.Context, *a2asrv.ExecutorContext, error) {
	input, err := run.Input()
	if err != nil {
		return nil, nil, err
	}
	ctx = context.WithValue(ctx, callKey{}, Call{Skill: run.Skill.ID, Principal: run.Principal, Input: input, Run: run})
	ctx, request := a2asrv.NewCallContext(ctx, a2asrv.NewServiceParams(run.Headers))
	request.User = a2asrv.NewAuthenticatedUser(run.Principal, nil)
	return ctx, &a2asrv.ExecutorContext{
		TaskID: a2a.TaskID(run.TaskID), ContextID: run.ContextID, Metadata: sdkMetadata(run.Metadata),
		User: request.User, ServiceParams: request.ServiceParams(),
	}, nil
}
