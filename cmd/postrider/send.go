package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/postrider/postrider/internal/client"
	"github.com/postrider/postrider/internal/devfolder"
	"github.com/postrider/postrider/internal/display"
	"github.com/postrider/postrider/internal/exit"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/internal/terminal"
	"github.com/postrider/postrider/wire"
)

// serverFlag is for the commands that are clients of an api.
type serverFlag struct {
	Server string `placeholder:"URL" help:"The api's base URL. Unless given, that of the dev in this folder, or else http://127.0.0.1:18080."`
}

func (f serverFlag) serverURL() string {
	return cmp.Or(strings.TrimRight(f.Server, "/"), devfolder.Server(), "http://127.0.0.1:18080")
}

type sendCommand struct {
	Text          string `arg:"" optional:"" help:"The message's text, or - to read it from standard input."`
	Skill         string `env:"-" placeholder:"ID" help:"The skill to run, if not the server's default."`
	Input         string `env:"-" placeholder:"JSON" help:"The skill's input: JSON, @FILE, or - for standard input."`
	Push          string `env:"-" placeholder:"URL" help:"A webhook for every event of the task."`
	PushTokenFile string `placeholder:"FILE" help:"File that holds a token for the webhook to check."`
	Follow        bool   `env:"-" short:"f" xor:"wait" help:"Print each event as it happens."`
	NoWait        bool   `env:"-" xor:"wait" help:"Print the task's id once it is accepted."`
	Task          string `env:"-" placeholder:"ID" help:"Answer this task, which waits for input."`
	Context       string `env:"-" placeholder:"ID" help:"The conversation that the task belongs to."`
	MessageID     string `env:"-" placeholder:"ID" help:"Makes the command safe to repeat: one id starts one task."`
	output
	serverFlag `group:"Server"`
	TokenFile  string `group:"Server" placeholder:"FILE" help:"File that holds your bearer token. Unless given, dev's token for dev's server."`
	Token      string `group:"Server" placeholder:"TOKEN" help:"The token itself. Other users can see a command line: prefer the variable or the file."`
}

func (*sendCommand) Help() string {
	return examples(
		`postrider send "Hello"`,
		`postrider send --follow --push https://hooks.example.com/a2a "Hello"`,
		`postrider send --skill summarize --input '{"pages": 3}' --json`,
		`postrider send --no-wait --message-id order-17 - < order.txt`,
	)
}

func (c *sendCommand) Run(ctx context.Context, line *kong.Context) error {
	typed := func(flag string) bool {
		return slices.ContainsFunc(line.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == flag })
	}
	if typed("token") && !typed("token-file") {
		c.TokenFile = "" // The flag wins over POSTRIDER_TOKEN_FILE, which may be another principal's.
	}
	api, err := c.client()
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	request, err := c.request(ctx)
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	if c.NoWait {
		task, err := api.Start(ctx, request)
		if err != nil {
			return unsure(cmp.Or(ctx.Err(), err), request)
		}
		return c.print(task, terminal.Line(task.ID)+"\n")
	}
	task, err := api.Follow(ctx, request, c.show)
	terminal.Progress("")
	if err != nil && task.ID == "" {
		return unsure(err, request)
	} else if err != nil {
		return fmt.Errorf("%w; task %s goes on", err, task.ID)
	}
	if !c.Follow {
		c.note("Task %s is %s.", task.ID, task.Status.State.Short())
		err = c.print(task, display.Output(task))
	}
	return cmp.Or(err, exit.ForTask(task.ID, task.Status.State))
}

// unsure says how to repeat a send that may have been accepted.
func unsure(err error, request wire.SendRequest) error {
	if status := exit.Of(err); status == exit.Unreachable || status == exit.Interrupted {
		return fmt.Errorf("%w\nit is safe to send again with --message-id %s", err, request.Message.MessageID)
	}
	return err
}

func (c *sendCommand) show(number int, event wire.Event) error {
	if c.Follow {
		return c.print(event, display.Event(number, event))
	}
	if status := event.Status(); status != nil {
		terminal.Progress(status.State.Short() + "…")
	}
	return nil
}

func (c *sendCommand) client() (_ *client.Client, err error) {
	server, token, file := c.serverURL(), strings.TrimSpace(c.Token), c.TokenFile
	if token == "" && file == "" && server == devfolder.Server() {
		file = filepath.Join(devfolder.Dir, devfolder.Token)
	}
	if file != "" {
		token, err = settings.ReadText("--token-file", file)
	}
	if token == "" {
		return nil, cmp.Or(err, exit.Usage.Errorf("no token: give --token-file, set POSTRIDER_TOKEN, or run this in the folder where `postrider dev` runs"))
	}
	return client.New(server, token)
}

func (c *sendCommand) request(ctx context.Context) (_ wire.SendRequest, err error) {
	message := client.Message{
		Text: c.Text, Input: c.Input, Stdin: os.Stdin,
		Skill: c.Skill, ID: c.MessageID, TaskID: c.Task, ContextID: c.Context,
	}
	if c.Push != "" {
		message.Push = &wire.PushConfig{URL: c.Push}
		if c.PushTokenFile != "" {
			if message.Push.Token, err = settings.ReadText("--push-token-file", c.PushTokenFile); err != nil {
				return wire.SendRequest{}, err
			}
		}
	}
	// A read of standard input does not end with ctx.
	defer context.AfterFunc(ctx, func() { os.Exit(int(exit.Interrupted)) })()
	return message.Request()
}
