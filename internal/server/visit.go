package server

import (
	"context"
	"errors"

	"github.com/postrider/postrider/internal/embedded"
	"github.com/postrider/postrider/internal/exit"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/settings"
)

// Visit calls work with the database of config as it is. Unlike [WithDatabase]
// it waits for nothing and migrates nothing, so a command answers at once.
func Visit(ctx context.Context, config *settings.Config, work func(*postgres.DB) error) error {
	return Join(ctx, config, func() error {
		// A command is too short to gain from prepared statements.
		db, err := postgres.Open(ctx, config.PostgresURL, config.PostgresMaxConnections, postgres.BehindPooler)
		if err != nil {
			return err
		}
		defer db.Close()
		return work(db)
	})
}

// Join calls work once config has a URL in place of any storage directory. It
// shares an embedded Postgres that is running, starts one that is not for the
// length of work, and makes no new one for a mistyped path.
func Join(ctx context.Context, config *settings.Config, work func() error) (err error) {
	dir := config.StorageDir
	if dir == "" {
		return work()
	}
	if !embedded.Exists(dir) {
		return exit.Usage.Errorf("--storage-dir: %q holds no database; give the directory of `postrider serve`, or .postrider for `postrider dev`", dir)
	}
	config.StorageDir = ""
	switch database, startErr := embedded.Start(ctx, dir); {
	case errors.Is(startErr, embedded.ErrInUse):
		if config.PostgresURL, err = embedded.RunningURL(dir); err != nil {
			return exit.Unreachable.Wrap(err)
		}
	case startErr != nil:
		return startErr
	default:
		defer func() { err = errors.Join(err, database.Stop()) }()
		config.PostgresURL = database.URL()
	}
	return work()
}
