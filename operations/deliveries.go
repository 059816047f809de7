package operations

import (
	"context"

	"github.com/google/uuid"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/internal/postgres"
)

// Delivery is how far a push config has come, and whose it is.
type Delivery struct {
	callbacks.Delivery
	TaskKey uuid.UUID `json:"task_key"`
	Owner   string    `json:"principal"`
}

func newDelivery(d callbacks.Delivery) Delivery {
	d.URL, d.Cause = maskURL(d.URL), maskText([]byte(d.Cause))
	return Delivery{Delivery: d, TaskKey: d.Task, Owner: d.Principal}
}

// Trouble selects configs that are not getting through. An empty field lets all through.
type Trouble struct {
	Principal, EndpointID string
	// State is retrying, parked (which includes paused), dead or disabled.
	State string
	Page  Page
}

// Troubled lists configs by principal, endpoint and task.
func (o *Operator) Troubled(ctx context.Context, trouble Trouble) (List[Delivery], error) {
	if err := checkText(trouble.Principal); err != nil {
		return List[Delivery]{}, err
	}
	if trouble.EndpointID != "" && trouble.Principal == "" {
		found, err := o.endpoints(ctx, trouble.EndpointID)
		if len(found) == 0 {
			return List[Delivery]{}, err
		}
		trouble.Principal = found[0].Principal
	}
	found, next, err := o.configs.Troubled(ctx, trouble.Principal, trouble.EndpointID, trouble.State, trouble.Page.asked())
	return List[Delivery]{postgres.Column(found, newDelivery), next}, err
}

// Replay sends a config its task's events from number from on, under new webhook ids.
func (o *Operator) Replay(ctx context.Context, task uuid.UUID, configID string, from int) (*Delivery, error) {
	return o.mend(ctx, task, configID, func(ctx context.Context, d *callbacks.Delivery) (*callbacks.Delivery, error) {
		return o.configs.Replay(ctx, d, from)
	})
}

// Resume has a config tried again now, from its cursor, whatever its state.
func (o *Operator) Resume(ctx context.Context, task uuid.UUID, configID string) (*Delivery, error) {
	return o.mend(ctx, task, configID, o.configs.Resume)
}

func (o *Operator) mend(ctx context.Context, task uuid.UUID, configID string,
	change func(context.Context, *callbacks.Delivery) (*callbacks.Delivery, error),
) (*Delivery, error) {
	delivery, err := o.configs.Delivery(ctx, task, configID)
	if err == nil {
		delivery, err = change(ctx, delivery)
	}
	if err != nil {
		return nil, err
	}
	return new(newDelivery(*delivery)), nil
}

// Letter is a dead letter. Replaying its config from its event clears it.
type Letter struct {
	callbacks.Letter
	TaskKey uuid.UUID `json:"task_key"`
	Owner   string    `json:"principal"`
}

// DeadLetters lists those of a principal, or of all if that is empty, newest first.
func (o *Operator) DeadLetters(ctx context.Context, principal string, page Page) (List[Letter], error) {
	if err := checkText(principal); err != nil {
		return List[Letter]{}, err
	}
	found, next, err := o.configs.DeadLetters(ctx, principal, page.asked())
	return List[Letter]{postgres.Column(found, func(l callbacks.Letter) Letter { return Letter{l, l.Task, l.Principal} }), next}, err
}
