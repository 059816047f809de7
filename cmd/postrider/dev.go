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

func (*devCommand) Help() string {
	return examples("postrider dev", "postrider dev --actions skills.yaml", "postrider dev --once")
}

func (c *devCommand) Run(ctx context.Context, abort <-chan struct{}) error {
	return dev.Run(ctx, dev.Options{Settings: c.Settings, Once: c.Once, Abort: abort, Out: os.Stdout})
}

// devDefaults turn on what there is to try, and keep routine log lines from burying the demo.
var devDefaults = map[string]string{"open-registration": "true", "rooms": "true", "log-level": "warn"}

func setDevDefaults(cli *kong.Kong) error {
	for _, command := range cli.Model.Children {
		for _, flag := range command.Flags {
			if value, found := devDefaults[flag.Name]; found && command.Name == "dev" {
				flag.Default, flag.HasDefault = value, true
			}
		}
	}
	return nil
}
