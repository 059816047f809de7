package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/postrider/postrider/internal/embedded"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/server"
	"github.com/postrider/postrider/internal/settings"
)

// withServiceDatabase is server.WithDatabase for an operator's command. It joins
// an embedded Postgres that is running, and makes no new one for a mistyped path.
func withServiceDatabase(ctx context.Context, config *settings.Config, work func(*postgres.DB) error) error {
	if config.StorageDir != "" && !embedded.Exists(config.StorageDir) {
		return fmt.Errorf("--storage-dir: %q holds no database; give the directory of `postrider serve`, or .postrider for `postrider dev`", config.StorageDir)
	}
	err := server.WithDatabase(ctx, config, work)
	if !errors.Is(err, embedded.ErrInUse) {
		return err
	}
	if config.PostgresURL, err = embedded.RunningURL(config.StorageDir); err != nil {
		return err
	}
	config.StorageDir = ""
	return server.WithDatabase(ctx, config, work)
}
