// Command worker runs actions and sends callbacks. Any number may share a database.
package main

import (
	"github.com/alecthomas/kong"

	"github.com/postrider/postrider/internal/server"
	"github.com/postrider/postrider/internal/settings"
)

func main() {
	var flags settings.Settings
	cli := kong.Parse(&flags, append(settings.KongOptions(),
		kong.Name("worker"),
		kong.Description("Run Postrider's actions and send its callbacks. Start as many as you like."),
	)...)
	config, err := flags.ResolveWorker()
	cli.FatalIfErrorf(err)

	ctx, abort := server.Signals()
	cli.FatalIfErrorf(server.Run(ctx, server.Options{Roles: server.Worker, Config: config, Abort: abort}))
}
