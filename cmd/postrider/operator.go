package main

import (
	"context"

	"github.com/postrider/postrider/internal/exit"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/operations"
	"github.com/postrider/postrider/wire"
)

// withOperator gives work what the console has.
func (f *databaseFlags) withOperator(ctx context.Context, work func(*operations.Operator) error) error {
	limits, err := settings.LimitsOfEnvironment()
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	return f.withDatabase(ctx, func(db *postgres.DB) error { return work(operations.New(db, limits)) })
}

// taskFlags name one task.
type taskFlags struct {
	ID        string `arg:"" help:"A task's id or key, a message id or a webhook id."`
	Principal string `env:"-" placeholder:"NAME" help:"Whose task, if several principals use the id."`
	databaseFlags
}

func (f *taskFlags) withTask(ctx context.Context, work func(*operations.Operator, *operations.Task) error) error {
	return f.withOperator(ctx, func(operator *operations.Operator) error {
		task, err := operator.Find(ctx, f.ID, f.Principal)
		if err != nil {
			return err
		}
		return work(operator, task)
	})
}

// listFlags are those of a list that comes in pages.
type listFlags struct {
	Limit int32  `env:"-" default:"50" help:"How many to print, up to 100."`
	Page  string `env:"-" placeholder:"TOKEN" help:"Go on where the last page ended."`
	databaseFlags
}

// printPage prints what read returns: as JSON, or laid out by table.
func printPage[T any](ctx context.Context, f *listFlags, table func(...T) string,
	read func(*operations.Operator, operations.Page) (operations.List[T], error),
) error {
	if f.Limit < 1 || f.Limit > wire.MaxPageSize {
		return exit.Usage.Errorf("--limit: give 1 to %d", wire.MaxPageSize)
	}
	return f.withOperator(ctx, func(operator *operations.Operator) error {
		list, err := read(operator, operations.Page{Size: f.Limit, Token: f.Page})
		if err != nil {
			return err
		}
		if err := f.print(list, table(list.Items...)); err != nil {
			return err
		}
		if list.Next != "" {
			f.note("There are more: add --page %s", list.Next)
		} else if len(list.Items) == 0 {
			f.note("There are none.")
		}
		return nil
	})
}
