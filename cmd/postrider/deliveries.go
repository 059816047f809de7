package main

import (
	"context"

	"github.com/postrider/postrider/internal/display"
	"github.com/postrider/postrider/operations"
)

type deliveriesCommand struct {
	List        listDeliveriesCommand `cmd:"" help:"List the push configs that are not getting through, and why."`
	Replay      replayCommand         `cmd:"" help:"Send a task's callbacks now: those still owed, or all from a number on."`
	DeadLetters deadLettersCommand    `cmd:"" help:"List the events that a receiver refused as too large."`
}

type listDeliveriesCommand struct {
	Principal string `env:"-" placeholder:"NAME" help:"Only this principal's."`
	Endpoint  string `env:"-" placeholder:"ID" help:"Only those to this endpoint."`
	State     string `env:"-" help:"Only those that are retrying, parked, dead or disabled."`
	listFlags
}

func (*listDeliveriesCommand) Help() string {
	return "`postrider tasks get` also shows the configs that are getting through.\n\n" +
		examples("postrider deliveries list", "postrider deliveries list --state dead --json")
}

func (c *listDeliveriesCommand) Run(ctx context.Context) error {
	return printPage(ctx, &c.listFlags, display.Deliveries, func(o *operations.Operator, page operations.Page) (operations.List[operations.Delivery], error) {
		return o.Troubled(ctx, operations.Trouble{Principal: c.Principal, EndpointID: c.Endpoint, State: c.State, Page: page})
	})
}

type replayCommand struct {
	Config string `env:"-" placeholder:"ID" help:"Which push config, if the task has several."`
	From   *int   `env:"-" placeholder:"N" help:"Send from this event on, under new webhook ids, whatever was acknowledged."`
	taskFlags
}

func (*replayCommand) Help() string {
	return examples("postrider deliveries replay TASK", "postrider deliveries replay TASK --config CONFIG --from 1")
}

func (c *replayCommand) Run(ctx context.Context) error {
	return c.withTask(ctx, func(o *operations.Operator, task *operations.Task) error {
		delivery, err := o.ConfigOf(ctx, task.Key, c.Config)
		if err == nil && c.From != nil {
			delivery, err = o.Replay(ctx, task.Key, delivery.ConfigID, *c.From)
		} else if err == nil {
			if delivery.Lag == 0 {
				c.note("Nothing is owed. --from 1 sends every event again.")
			}
			delivery, err = o.Resume(ctx, task.Key, delivery.ConfigID)
		}
		if err != nil {
			return err
		}
		return c.print(delivery, display.Deliveries(*delivery))
	})
}

type deadLettersCommand struct {
	Principal string `env:"-" placeholder:"NAME" help:"Only this principal's."`
	listFlags
}

func (*deadLettersCommand) Help() string {
	return "A replay from the event's number clears it.\n\n" + examples("postrider deliveries dead-letters")
}

func (c *deadLettersCommand) Run(ctx context.Context) error {
	return printPage(ctx, &c.listFlags, display.Letters, func(o *operations.Operator, page operations.Page) (operations.List[operations.Letter], error) {
		return o.DeadLetters(ctx, c.Principal, page)
	})
}
