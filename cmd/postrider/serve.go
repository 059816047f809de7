package main

import (
	"context"

	"github.com/postrider/postrider/internal/server"
	"github.com/postrider/postrider/internal/settings"
)

type serveCommand struct {
	settings.Settings
}

func (*serveCommand) Help() string {
	return examples("postrider serve --storage-dir data --native-bearer-token-file token")
}

func (c *serveCommand) Run(ctx context.Context, abort <-chan struct{}) error {
	config, err := c.Resolve()
	if err != nil {
		return err
	}
	return server.Run(ctx, server.Options{Roles: server.Both, Config: config, Abort: abort})
}
