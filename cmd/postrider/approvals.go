package main

import (
	"context"

	"github.com/postrider/postrider/internal/display"
	"github.com/postrider/postrider/internal/terminal"
	"github.com/postrider/postrider/operations"
	"github.com/postrider/postrider/tasks"
)

type approvalsCommand struct {
	List    listApprovalsCommand `cmd:"" default:"withargs" help:"List the messages that wait for a decision, oldest first."`
	Approve approveCommand       `cmd:"" help:"Let a message's action run."`
	Deny    denyCommand          `cmd:"" help:"Reject a message's task."`
}

type listApprovalsCommand struct{ listFlags }

func (*listApprovalsCommand) Help() string {
	return "The table cuts a long input. --json has all that the action would get.\n\n" + examples("postrider approvals", "postrider approvals list --json")
}

func (c *listApprovalsCommand) Run(ctx context.Context) error {
	return printPage(ctx, &c.listFlags, display.Approvals, func(o *operations.Operator, page operations.Page) (operations.List[tasks.Approval], error) {
		return o.Approvals(ctx, page)
	})
}

type decisionFlags struct {
	ID     string `arg:"" help:"The approval's id, as the list shows it."`
	Reason string `env:"-" placeholder:"TEXT" help:"Why. The task's log keeps it, so its sender sees it."`
	databaseFlags
}

func (f *decisionFlags) decide(ctx context.Context, approve bool) error {
	return f.withOperator(ctx, func(o *operations.Operator) error {
		decision, err := o.Decide(ctx, f.ID, approve, f.Reason)
		if err != nil {
			return err
		}
		return f.print(decision, terminal.Line(decision.ID+" is "+decision.Decision)+"\n")
	})
}

type approveCommand struct{ decisionFlags }

func (*approveCommand) Help() string { return examples("postrider approvals approve ID") }

func (c *approveCommand) Run(ctx context.Context) error { return c.decide(ctx, true) }

type denyCommand struct{ decisionFlags }

func (*denyCommand) Help() string {
	return examples(`postrider approvals deny ID --reason "Over budget"`)
}

func (c *denyCommand) Run(ctx context.Context) error { return c.decide(ctx, false) }
