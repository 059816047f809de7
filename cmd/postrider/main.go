// Command postrider runs and operates Postrider. Each subcommand has a file of its own.
package main

import (
	"context"

	"github.com/alecthomas/kong"

	"github.com/postrider/postrider/internal/server"
	"github.com/postrider/postrider/internal/settings"
)

type commands struct {
	Dev    devCommand    `cmd:"" help:"Try Postrider with no set-up: start everything and watch signed callbacks arrive."`
	Serve  serveCommand  `cmd:"" help:"Run the api and a worker in one process."`
	Keys   keysCommand   `cmd:"" help:"Make keys, and move stored secrets to a new one."`
	Tokens tokensCommand `cmd:"" help:"Make, list and revoke the tokens of callers."`
	Listen listenCommand `cmd:"" help:"Receive callbacks while you develop: verify each one and print it."`
	Probe  probeCommand  `cmd:"" help:"Exit with 0 if a URL answers 200: a health check for an image that has no curl."`
}

// main gives each Run the context that the first signal ends, and the channel that the second closes.
func main() {
	ctx, abort := server.Signals()
	cli := kong.Parse(&commands{}, append(settings.KongOptions(),
		kong.Name("postrider"),
		kong.Description("A durable A2A server that delivers every update of a task, in order and signed."),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(abort),
		kong.PostBuild(setDevDefaults),
	)...)
	cli.FatalIfErrorf(cli.Run())
}
