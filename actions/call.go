package actions

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/postrider/postrider/wire"
)

// Call is what an executor may know beside what the SDK tells it.
type Call struct {
	Skill, Principal string
	Input            []byte
	// Run is nil before the task exists.
	Run *Run
}

type callKey struct{}

// CallOf returns the call in a context that an executor was given.
func CallOf(ctx context.Context) Call {
	call, _ := ctx.Value(callKey{}).(Call)
	return call
}

// MessageChecker is an executor that may refuse a message.
type MessageChecker interface {
	Check(ctx context.Context, message *a2a.Message) error
}

// Check implements Checker.
func (e Executor) Check(ctx context.Context, proposal Proposal) error {
	call := Call{Skill: proposal.Skill, Principal: proposal.Principal, Input: proposal.Input}
	err := e.check(context.WithValue(ctx, callKey{}, call), *proposal.Request.Message)
	if failure, undecided := errors.AsType[*Failure](err); undecided {
		return wire.Errorf(wire.Unavailable, "%s", statusText(failure.Text))
	}
	return err
}

// check returns a *wire.Error if the agent refuses the message, and a *Failure
// if it cannot say yet.
func (e Executor) check(ctx context.Context, message wire.Message) error {
	checker, checks := e.Agent.(MessageChecker)
	if !checks {
		return nil
	}
	// In the api these are still the client's own, which two principals may share.
	message.TaskID, message.ContextID, message.ReferenceTaskIDs = "", "", nil
	var verdict error
	if err := guarded(func() error { verdict = checker.Check(ctx, sdkMessage(&message)); return ctx.Err() }); err != nil || verdict == nil {
		return err
	}
	if failure, explained := errors.AsType[*Failure](verdict); explained && failure.Passing {
		return &Failure{Text: failure.Text, Unstarted: true}
	}
	return wire.Errorf(wire.InvalidParams, "%s", statusText(verdict.Error()))
}

// guarded turns a panic into an error.
func guarded(action func() error) error {
	returned := make(chan error, 1)
	guard(returned, action)
	return <-returned
}

// statusText makes an action's words fit to be sent.
func statusText(text string) string {
	return fmt.Sprintf("%.1000s", strings.ToValidUTF8(text, "\ufffd"))
}
