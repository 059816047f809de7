// Package postrider runs Postrider from your own main, with your own agents.
//
// [Serve], [API] and [Worker] are each a whole program: it reads the shared
// flags and their environment variables, serves until SIGINT or SIGTERM, drains,
// and exits with status 1 and a message if it cannot.
//
// An executor written for the official Go SDK runs as it is. It needs the rest
// of this package only to check messages, to detach, or to explain a failure.
package postrider

import (
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/alecthomas/kong"

	"github.com/postrider/postrider/internal/server"
	"github.com/postrider/postrider/internal/settings"
)

// Executors are agents written for the official Go SDK, by name. Without a
// skills file, each is a skill of that name.
type Executors map[string]a2asrv.AgentExecutor

// Serve runs the api and a worker in one process.
func Serve(executors Executors) {
	run(server.Both, executors, (*settings.Settings).Resolve, "Run Postrider's api and a worker in one process.")
}

// API runs the api alone. It runs no executor, but offers them as skills.
func API(executors Executors) {
	run(server.API, executors, (*settings.Settings).Resolve, "Serve Postrider's A2A endpoints. Tasks wait until a worker runs them.")
}

// Worker runs a worker alone.
func Worker(executors Executors) {
	run(server.Worker, executors, (*settings.Settings).ResolveWorker, "Run Postrider's actions and send its callbacks. Start as many as you like.")
}

func run(roles server.Roles, executors Executors, resolve func(*settings.Settings) (*settings.Config, error), about string) {
	var flags settings.Settings
	cli := kong.Parse(&flags, append(settings.KongOptions(), kong.Description(about))...)
	config, err := resolve(&flags)
	cli.FatalIfErrorf(err)

	ctx, abort := server.Signals()
	cli.FatalIfErrorf(server.Run(ctx, server.Options{Roles: roles, Config: config, Executors: executors, Abort: abort}))
}
