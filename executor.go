package postrider

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/postrider/postrider/actions"
)

// Checker is an executor that looks at each message, follow-ups too, before it
// is stored. An error refuses the message as invalid params, and the caller
// reads its text; an error from [Retry] tells the caller to try again instead.
//
// An api that lacks the executor cannot ask it, so the worker checks again
// before each Execute, and a refusal there rejects the task. Check must
// therefore change nothing. Its message carries no task or context id.
type Checker interface {
	Check(ctx context.Context, message *a2a.Message) error
}

var _ actions.MessageChecker = Checker(nil)

// Run is what Postrider knows of a message beside what the SDK passes.
type Run struct {
	// Skill is the skill's id, which tells apart skills that share an executor.
	Skill     string
	Principal string
	// Attempt counts the runs at this message from 1. It is 0 in the api's Check.
	Attempt int
	// Input is what the skill's schema has checked: the message's explicit
	// input, or else its first text as {"text": …}.
	Input json.RawMessage
}

// RunOf reads the run from the context of Check, Execute, Cancel or Cleanup.
// With any other context it returns the zero Run.
func RunOf(ctx context.Context) Run {
	call := actions.CallOf(ctx)
	run := Run{Skill: call.Skill, Principal: call.Principal, Input: call.Input}
	if call.Run != nil {
		run.Attempt = call.Run.Attempt
	}
	return run
}

// Reporting returns where something else may post this run's output, and the
// bearer token for that. ctx is that of Execute. The token works at once, and
// until the run is ended or replaced; a second call voids the first token.
func Reporting(ctx context.Context) (url, token string, err error) {
	run := actions.CallOf(ctx).Run
	if run == nil {
		return "", "", errors.New("postrider.Reporting needs the context of Execute")
	}
	return run.Reporting()
}

// ErrDetached is what Execute yields to leave the task working and free the
// worker. The task then advances by what is posted to the [Reporting] URL, and
// fails if that has not ended it by the skill's timeout.
var ErrDetached = actions.ErrDetached

// Fail returns an error that fails the task with text, which the caller reads.
// Any other error that Execute yields is only logged, and the caller reads
// "the action failed".
func Fail(text string) error { return &actions.Failure{Text: text} }

// Retry is [Fail] for a cause that may pass: an idempotent skill runs again
// after a growing pause, until its timeout. Any other skill is never started
// twice, so its task fails.
func Retry(text string) error { return &actions.Failure{Text: text, Passing: true} }
