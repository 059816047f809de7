// Package actions is the catalogue of skills, and what runs them.
package actions

import (
	"context"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/wire"
)

// The defaults of a skill's timeouts.
const (
	DefaultTimeout     = time.Hour
	DefaultWaitTimeout = 7 * 24 * time.Hour
)

// Skill is something that the card offers, its policy, and its action.
type Skill struct {
	ID, Name, Description string
	Tags, Examples        []string
	// InputModes and OutputModes are media types. None means any.
	InputModes, OutputModes []string
	// Scopes are needed beside action:write.
	Scopes []string
	// Timeout bounds one run, and WaitTimeout a wait for input or approval.
	// Zero is no bound.
	Timeout, WaitTimeout time.Duration
	// Idempotent skills may be started again after a worker is lost.
	Idempotent bool
	// Public skills may be used by self-registered identities.
	Public bool
	// Approval makes each message wait for an approver.
	Approval bool
	// InputSchema, if set, is checked before a task exists.
	InputSchema *jsonschema.Schema
	// Concurrency caps the skill's runs on one worker. Zero is no cap.
	Concurrency int
	// Action may be nil in a process that runs no actions.
	Action Action
}

// Allows refuses a caller that may not use the skill.
func (s *Skill) Allows(caller identity.Caller) error {
	if err := caller.Require(identity.ScopeWrite); err != nil {
		return err
	}
	if caller.SelfRegistered() && !s.Public {
		return wire.Errorf(wire.Forbidden, "the skill %s is not open to self-registered identities", s.ID)
	}
	return caller.Require(s.Scopes...)
}

// Action does a skill's work.
type Action interface {
	// Run works on one message. Returning nil completes the task, unless an
	// emitted state has ended the turn. Any error but a *Failure or ErrDetached
	// fails it with a general message. ctx ends when the run must stop.
	Run(ctx context.Context, run *Run) error
}

// Canceler is an action that wants to know when its task is canceled or times
// out. Cancel may be called on any worker, and more than once.
type Canceler interface {
	Cancel(ctx context.Context, run *Run) error
}

// Resumer is an action that can pick up work that another run began.
type Resumer interface {
	// CanResume says, from the run's checkpoint, whether a further Run would
	// carry on rather than start again.
	CanResume(run *Run) bool
}

// Failure is an error whose text the task's owner may read.
type Failure struct {
	Text string
	// Passing failures are retried if the skill is idempotent or can resume.
	Passing bool
	// Unstarted failures left nothing done, and are retried for any skill.
	Unstarted bool
	// Cause is only logged.
	Cause error
}

func (f *Failure) Error() string {
	if f.Cause == nil {
		return f.Text
	}
	return f.Text + ": " + f.Cause.Error()
}

func (f *Failure) Unwrap() error { return f.Cause }
