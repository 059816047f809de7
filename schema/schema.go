// Package schema creates and upgrades Postrider's tables, and River's.
package schema

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/postrider/postrider/internal/postgres"
)

//go:embed migrations/*.sql
var migrations embed.FS

// migrationLock is an advisory lock's key: "postride" in ASCII.
const migrationLock = 0x706f737472696465

// Migrate applies what is pending. Any number of processes may call it at
// once. url must give a session, which a pooler in transaction mode does not.
func Migrate(ctx context.Context, url string) error {
	config, err := postgres.ParseURL(url)
	if err != nil {
		return err
	}
	config.MaxConns = 3
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return fmt.Errorf("connect to Postgres: %w", err)
	}
	defer pool.Close() // which ends the session that holds the lock

	locker, err := pool.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("connect to Postgres: %w", err)
	}
	defer locker.Release()
	if _, err := locker.Exec(ctx, "SELECT pg_advisory_lock($1)", migrationLock); err != nil {
		return fmt.Errorf("lock the schema: %w", err)
	}
	if err := migrateRiver(ctx, pool); err != nil {
		return fmt.Errorf("migrate River's tables: %w", err)
	}
	return migrateOurs(ctx, pool)
}

func migrateRiver(ctx context.Context, pool *pgxpool.Pool) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

func migrateOurs(ctx context.Context, pool *pgxpool.Pool) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files, goose.WithTableName("schema_version"))
	if err != nil {
		return fmt.Errorf("read migrations: %w", err)
	}
	defer func() { _ = provider.Close() }()
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}

	var oldest int64
	if err := pool.QueryRow(ctx, "SELECT oldest_program FROM schema_compatibility").Scan(&oldest); err != nil {
		return fmt.Errorf("read the schema's version: %w", err)
	}
	sources := provider.ListSources()
	if known := sources[len(sources)-1].Version; known < oldest {
		return fmt.Errorf("the database needs a Postrider that knows schema version %d, and this one knows up to %d: upgrade it", oldest, known)
	}
	return nil
}
