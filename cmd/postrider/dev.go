package main

import (
	"context"
	"os"

	"github.com/alecthomas/kong"

	"github.com/postrider/postrider/internal/dev"
	"github.com/postrider/postrider/internal/settings"
)

type devCommand struct {
	Once bool `help:"Exit after the demo, with status 0 if its callbacks verified."`
	settings.Settings
}

func (c *devCommand) Run(ctx context.Context, abort <-chan struct{}) error {
	return dev.Run(ctx, dev.Options{Settings: c.Settings, Once: c.Once, Abort: abort, Out: os.Stdout})
}

// quietDevLogs lowers dev's default log level, so that routine lines do not bury the demo.
func quietDevLogs(cli *kong.Kong) error {
	for _, command := range cli.Model.Children {
		for _, flag := range command.Flags {
			if command.Name == "dev" && flag.Name == "log-level" {
				flag.Default = "warn"
			}
		}
	}
	return nil
}
