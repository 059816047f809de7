package rooms

import (
	"context"
	"errors"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

// request is a message to one of the skills.
type request[Input any] struct {
	principal string
	input     Input
	parts     []wire.Part
}

// work does what a request asks, and returns the parts of the task's artifact.
// It may be called again for the same task, and then changes nothing more.
type work func(context.Context, *actions.Run) ([]wire.Part, error)

// action checks a request, changing nothing, and returns its work. So the api
// and the worker apply the same checks.
type action[Input any] func(context.Context, request[Input]) (work, error)

func (a action[Input]) plan(ctx context.Context, principal string, input []byte, message *wire.Message) (work, error) {
	req := request[Input]{principal: principal, parts: message.Parts}
	// Wrapped, so that a refusal's path starts at "input".
	err := wire.Decode([]byte(`{"input":`+string(input)+`}`), &struct {
		Input *Input `json:"input"`
	}{&req.input})
	if err != nil {
		return nil, err
	}
	return a(ctx, req)
}

// Check implements actions.Checker.
func (a action[Input]) Check(ctx context.Context, proposal actions.Proposal) error {
	_, err := a.plan(ctx, proposal.Principal, proposal.Input, proposal.Request.Message)
	return err
}

// Run implements actions.Action. The artifact and the end are one commit.
func (a action[Input]) Run(ctx context.Context, run *actions.Run) error {
	input, err := run.Input()
	if err != nil {
		return err
	}
	parts, err := postgres.Persist(ctx, func() ([]wire.Part, error) {
		do, err := a.plan(ctx, run.Principal, input, run.Message)
		if err != nil {
			return nil, err
		}
		return do(ctx, run)
	})
	if refusal, refused := errors.AsType[*wire.Error](err); refused {
		return run.Emit(wire.StatusEvent(wire.Rejected, refusal.Message))
	} else if err != nil {
		return err
	}
	return run.Emit(wire.ArtifactEvent(parts...), wire.StatusEvent(wire.Completed, ""))
}

// data returns value as a data part.
func data(value any) ([]wire.Part, error) {
	encoded, err := wire.Encode(value)
	return []wire.Part{{Data: encoded}}, err
}
