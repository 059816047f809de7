package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/postrider/postrider/internal/embedded"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/schema"
)

// WithDatabase calls work with the database of config, started if it is
// embedded, and migrated. By then config holds both of its URLs.
func WithDatabase(ctx context.Context, config *settings.Config, work func(*postgres.DB) error) (err error) {
	if config.StorageDir != "" {
		database, startErr := embedded.Start(ctx, config.StorageDir)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, database.Stop()) }()
		config.PostgresURL = database.URL()
	}
	if err := postgres.Await(ctx, func(ctx context.Context) error { return checkDatabase(ctx, config) }); err != nil {
		return err
	}
	sessions := postgres.BehindPooler
	if config.PostgresListenURL == "" {
		config.PostgresListenURL, sessions = config.PostgresURL, postgres.Own
	}
	if err := postgres.Await(ctx, func(ctx context.Context) error { return schema.Migrate(ctx, config.PostgresListenURL) }); err != nil {
		return err
	}
	db, err := postgres.Open(ctx, config.PostgresURL, config.PostgresMaxConnections, sessions)
	if err != nil {
		return err
	}
	defer db.Close()
	return work(db)
}

// checkDatabase comes before the migration, whose lock a pooler would keep for good.
func checkDatabase(ctx context.Context, config *settings.Config) error {
	flag, mend := "--postgres-url", "also give --postgres-listen-url, with a URL that reaches Postgres directly"
	if config.PostgresListenURL != "" {
		if err := postgres.Reach(ctx, config.PostgresURL); err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
		flag, mend = "--postgres-listen-url", "give a URL that reaches Postgres directly"
	}
	switch pooled, err := postgres.Pooled(ctx, cmp.Or(config.PostgresListenURL, config.PostgresURL)); {
	case err != nil:
		return fmt.Errorf("%s: %w", flag, err)
	case pooled:
		return fmt.Errorf("%s leads to a pooler in transaction mode, which cannot carry LISTEN or a migration: %s", flag, mend)
	}
	return nil
}
