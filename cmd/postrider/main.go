// Command postrider runs and operates Postrider. Each subcommand has a file of its own.
package main

import (
	"context"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"github.com/postrider/postrider/internal/exit"
	"github.com/postrider/postrider/internal/server"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/internal/terminal"
)

type commands struct {
	Dev    devCommand    `cmd:"" help:"Try Postrider with no set-up: start everything and watch signed callbacks arrive."`
	Serve  serveCommand  `cmd:"" help:"Run the api and a worker in one process."`
	Send   sendCommand   `cmd:"" help:"Send a message, and print what comes of it."`
	Listen listenCommand `cmd:"" help:"Receive callbacks while you develop: verify each one and print it."`

	Tasks      tasksCommand      `cmd:"" help:"Find, read, watch and cancel tasks."`
	Deliveries deliveriesCommand `cmd:"" help:"See why callbacks do not arrive, and send them again."`
	Approvals  approvalsCommand  `cmd:"" help:"List and decide the messages that wait for approval."`
	Doctor     doctorCommand     `cmd:"" help:"Check the database, schema, keys, workers and a callback URL, and say what to mend."`
	Migrate    migrateCommand    `cmd:"" help:"Bring the database's schema up to date."`
	Keys       keysCommand       `cmd:"" help:"Make keys, and move stored secrets to a new one."`
	Tokens     tokensCommand     `cmd:"" help:"Make, list and revoke the tokens of callers."`

	Probe      probeCommand      `cmd:"" help:"Exit with 0 if a URL answers 200: a health check for an image that has no curl."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
	Completion completionCommand `cmd:"" help:"Print the hook that completes commands and flags in a shell."`
}

func (*commands) Help() string {
	return "In the folder where `postrider dev` runs, the other commands need no flags.\n\n" +
		examples("postrider dev", `postrider send --follow "Hello"`, "postrider deliveries list", "postrider doctor") + `

Exit status: 0 done, 1 failed, 2 bad usage or input, 3 not found, 4 refused, 5 unreachable,
6 the task ended badly, 7 the task waits for someone, 130 interrupted.`
}

func examples(lines ...string) string { return "Examples:\n\n\t" + strings.Join(lines, "\n\t") }

// main gives each Run the context that the first signal ends, and the channel that the second closes.
func main() {
	ctx, abort := server.Signals()
	cli := kong.Must(&commands{}, append(settings.KongOptions(),
		kong.Name("postrider"),
		kong.Description("A durable A2A server that delivers every update of a task, in order and signed."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(abort),
		kong.PostBuild(setDevDefaults),
	)...)
	kongplete.Complete(cli)
	if err := run(cli, os.Args[1:]); err != nil {
		terminal.Progress("")
		cli.Errorf("%s", terminal.Text(err.Error()))
		os.Exit(int(exit.Of(err)))
	}
}

func run(cli *kong.Kong, args []string) error {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := cli.Parse(args)
	if err != nil {
		return exit.Usage.Errorf("%w\n--help lists commands and flags, with examples", err)
	}
	return command.Run()
}
