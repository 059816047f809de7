package main

import (
	"context"
	"os"

	"github.com/postrider/postrider/internal/dev"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/receiver"
)

type listenCommand struct {
	serverFlag
	Principal     string `default:"native" help:"The principal that makes the push configs."`
	Address       string `default:"127.0.0.1:18070" help:"Where to serve plain HTTP."`
	URL           string `name:"url" placeholder:"URL" help:"The url of the push configs, if a tunnel or proxy leads from it to --address."`
	PushTokenFile string `placeholder:"FILE" help:"File that holds the token that the push configs must have."`
	JSON          bool   `name:"json" help:"Print each event as one line of JSON."`
}

func (*listenCommand) Help() string {
	return examples("postrider listen", "postrider listen --principal service:billing --json")
}

func (c *listenCommand) Run(ctx context.Context) (err error) {
	options := receiver.Options{Server: c.serverURL(), Principal: c.Principal, URL: c.URL}
	if c.PushTokenFile != "" {
		if options.Token, err = settings.ReadText("--push-token-file", c.PushTokenFile); err != nil {
			return err
		}
	}
	return dev.Listen(ctx, dev.ListenOptions{Receiver: options, Address: c.Address, JSON: c.JSON, Out: os.Stdout, Notes: os.Stderr})
}
