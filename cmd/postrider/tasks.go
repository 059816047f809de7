package main

import (
	"context"

	"github.com/postrider/postrider/internal/display"
	"github.com/postrider/postrider/internal/exit"
	"github.com/postrider/postrider/operations"
)

type tasksCommand struct {
	List   listTasksCommand  `cmd:"" help:"List the tasks of all principals, the most recently updated first."`
	Get    getTaskCommand    `cmd:"" help:"Show a task, its push configs, and its events with the attempts at each."`
	Watch  watchTaskCommand  `cmd:"" help:"Print a task's events as they happen, until it ends."`
	Cancel cancelTaskCommand `cmd:"" help:"Cancel a task."`
}

type listTasksCommand struct {
	Principal string `env:"-" placeholder:"NAME" help:"Only this principal's."`
	State     string `env:"-" help:"Only those that are submitted, working, input-required, auth-required, completed, failed, canceled or rejected."`
	ID        string `env:"-" help:"Only those with this task id, message id or webhook id."`
	listFlags
}

func (*listTasksCommand) Help() string {
	return examples("postrider tasks list", "postrider tasks list --state failed --principal service:billing --json")
}

func (c *listTasksCommand) Run(ctx context.Context) error {
	return printPage(ctx, &c.listFlags, display.Tasks, func(o *operations.Operator, page operations.Page) (operations.List[operations.Task], error) {
		return o.Tasks(ctx, operations.Search{ID: c.ID, Principal: c.Principal, State: operations.State(c.State), Page: page})
	})
}

type afterFlag struct {
	After int `env:"-" placeholder:"N" help:"Leave out the events up to this number."`
}

type getTaskCommand struct {
	afterFlag
	taskFlags
}

func (*getTaskCommand) Help() string {
	return examples("postrider tasks get TASK", "postrider tasks get WEBHOOK_ID --json")
}

func (c *getTaskCommand) Run(ctx context.Context) error {
	return c.withTask(ctx, func(o *operations.Operator, task *operations.Task) error {
		timeline, err := o.Timeline(ctx, task.Key, c.After)
		if err != nil {
			return err
		}
		if timeline.Next > 0 {
			defer c.note("There are more events: add --after %d", timeline.Next)
		}
		return c.print(timeline, display.Timeline(timeline))
	})
}

type watchTaskCommand struct {
	afterFlag
	taskFlags
}

func (*watchTaskCommand) Help() string {
	return examples("postrider tasks watch TASK", "postrider tasks watch TASK --after 10 --json")
}

func (c *watchTaskCommand) Run(ctx context.Context) error {
	return c.withTask(ctx, func(o *operations.Operator, task *operations.Task) error {
		err := o.Follow(ctx, task.Key, c.After, func(event operations.Event) error { return c.print(event, display.Logged(event)) })
		if err != nil {
			return err
		}
		if task, err = o.Task(ctx, task.Key); err != nil || string(task.State) == "completed" {
			return err
		}
		return exit.TaskFailed.Errorf("task %s ended as %s", task.ID, task.State)
	})
}

type cancelTaskCommand struct{ taskFlags }

func (*cancelTaskCommand) Help() string { return examples("postrider tasks cancel TASK") }

func (c *cancelTaskCommand) Run(ctx context.Context) error {
	return c.withTask(ctx, func(o *operations.Operator, task *operations.Task) error {
		canceled, err := o.Cancel(ctx, task.Key)
		if err != nil {
			return err
		}
		return c.print(canceled, display.Tasks(*canceled))
	})
}
