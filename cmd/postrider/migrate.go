package main

import (
	"context"
	"fmt"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/terminal"
	"github.com/postrider/postrider/schema"
)

type migrateCommand struct {
	Check bool `env:"-" help:"Change nothing, and fail if there is something to apply."`
	databaseFlags
}

func (*migrateCommand) Help() string {
	return "Servers do this themselves as they start. It is safe to repeat, and while they run.\n\n" +
		examples("postrider migrate --postgres-url-file /run/secrets/postgres-url", "postrider migrate --check")
}

func (c *migrateCommand) Run(ctx context.Context) error {
	with := c.withDatabase
	if !c.Check {
		with = c.withMigratedDatabase
		terminal.Progress("migrating…")
	}
	return with(ctx, func(db *postgres.DB) error {
		terminal.Progress("")
		status, err := schema.ReadStatus(ctx, db)
		if err != nil {
			return err
		}
		return c.print(status, fmt.Sprintf("The schema is up to date, at version %d.\n", status.Applied))
	})
}
