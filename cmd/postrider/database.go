package main

import (
	"context"

	"github.com/postrider/postrider/internal/devfolder"
	"github.com/postrider/postrider/internal/exit"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/server"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/schema"
)

// databaseFlags are those of every command that works on the database itself.
type databaseFlags struct {
	output
	settings.Database `group:"Database"`
}

func (f *databaseFlags) withDatabase(ctx context.Context, work func(*postgres.DB) error) error {
	config, err := f.config()
	if err != nil {
		return err
	}
	return withCurrentSchema(ctx, config, work)
}

// withCurrentSchema migrates nothing, so a look with a newer program is no upgrade.
func withCurrentSchema(ctx context.Context, config *settings.Config, work func(*postgres.DB) error) error {
	return server.Visit(ctx, config, func(db *postgres.DB) error {
		status, err := schema.ReadStatus(ctx, db)
		if err != nil {
			return err
		}
		if err := status.Check(); err != nil {
			return err
		}
		return work(db)
	})
}

func (f *databaseFlags) config() (*settings.Config, error) {
	devfolder.FillDatabase(&f.Database)
	config, err := f.ResolveDatabase()
	return config, exit.Usage.Wrap(err)
}

// withMigratedDatabase is for the commands that may come before a server's first start.
func (f *databaseFlags) withMigratedDatabase(ctx context.Context, work func(*postgres.DB) error) error {
	config, err := f.config()
	if err != nil {
		return err
	}
	return server.Join(ctx, config, func() error { return server.WithDatabase(ctx, config, work) })
}
