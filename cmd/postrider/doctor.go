package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/postrider/postrider/internal/devfolder"
	"github.com/postrider/postrider/internal/doctor"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/internal/terminal"
)

type doctorCommand struct {
	CallbackURL string        `arg:"" optional:"" name:"callback-url" help:"A webhook, to which a worker sends one signed test callback."`
	Principal   string        `env:"POSTRIDER_NATIVE_PRINCIPAL" default:"native" help:"The principal that the webhook expects, since signatures are bound to it."`
	Lease       time.Duration `default:"10s" help:"The workers' --lease."`
	databaseFlags
	settings.Keys `group:"Keys"`
}

func (*doctorCommand) Help() string {
	return "Run it with the environment of the servers. It fails if a check fails, and not for a warning.\n\n" +
		examples("postrider doctor", "postrider doctor https://hooks.example.com/a2a --principal service:billing")
}

func (c *doctorCommand) Run(ctx context.Context) error {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // The report says it all.
	devfolder.FillKeys(&c.Database, &c.Keys)
	config, err := c.config()
	if err != nil {
		return err
	}
	config.Lease = c.Lease
	report := doctor.Examine(ctx, doctor.Options{
		Config: config, Keys: c.Keys, CallbackURL: c.CallbackURL, Principal: c.Principal, Progress: terminal.Progress,
	})
	if err := cmp.Or(ctx.Err(), c.print(report, report.String())); err != nil || report.Healthy {
		return err
	}
	return errors.New("some checks failed")
}
