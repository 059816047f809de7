// Command api serves Postrider's A2A endpoints. It runs no action and sends no callback.
package main

import (
	"github.com/alecthomas/kong"

	"github.com/postrider/postrider/internal/server"
	"github.com/postrider/postrider/internal/settings"
)

func main() {
	var flags settings.Settings
	cli := kong.Parse(&flags, append(settings.KongOptions(),
		kong.Name("api"),
		kong.Description("Serve Postrider's A2A endpoints. Tasks wait until a worker runs them."),
	)...)
	config, err := flags.Resolve()
	cli.FatalIfErrorf(err)

	ctx, abort := server.Signals()
	cli.FatalIfErrorf(server.Run(ctx, server.Options{Roles: server.API, Config: config, Abort: abort}))
}
