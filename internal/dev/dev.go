// Package dev is the first run: Postgres, both roles and a webhook receiver in
// one process, with a message sent through all of them.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/postrider/postrider/console"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/internal/devfolder"
	"github.com/postrider/postrider/internal/server"
	"github.com/postrider/postrider/internal/settings"
)

// Options says how to run.
type Options struct {
	// Settings may leave out the database, the keys and the token.
	Settings settings.Settings
	// Once ends the run after the demo. A nil error then means that its callbacks all verified.
	Once bool
	// Abort ends the drain that follows the end of ctx.
	Abort <-chan struct{}
	// Out gets the account of what happens. Logs do not go there.
	Out io.Writer
}

// Run shows the demo, and then serves until ctx ends.
func Run(ctx context.Context, o Options) error {
	dir, err := fillIn(&o.Settings)
	if err != nil {
		return err
	}
	config, err := o.Settings.Resolve()
	if err != nil {
		return err
	}
	if config.Bind, err = checkBind(config); err != nil {
		return err
	}
	// A token of the user's own is not printed. This one ends with the run.
	var inLink string
	if config.ConsoleToken == "" {
		config.ConsoleToken = crypto.GenerateHex()
		inLink = "login#" + config.ConsoleToken
	}
	var consoleLink string
	screen := &screen{out: o.Out}
	receiver, err := listen(dir, screen)
	if err != nil {
		return fmt.Errorf("start the receiver: %w", err)
	}
	defer receiver.close() // After the drain, whose last attempts need it.
	config.CallbackCAs = append(config.CallbackCAs, receiver.caPEM...)

	screen.starting(config.StorageDir)
	serving, stopServing := context.WithCancel(ctx)
	defer stopServing()
	group, serving := errgroup.WithContext(serving)
	ready := make(chan string, 1)
	group.Go(func() error {
		defer stopServing()
		return server.Run(serving, server.Options{
			Roles: server.Both, Config: config, Abort: o.Abort,
			AdminReady: func(url string) { consoleLink = url + console.Path + inLink },
			Ready:      func(baseURL string) { ready <- baseURL },
		})
	})
	shown := false
	group.Go(func() error {
		demo := demo{config: config, receiver: receiver, screen: screen}
		select {
		case demo.baseURL = <-ready:
		case <-serving.Done():
			return nil
		}
		if config.PublicBaseURL != "" {
			demo.baseURL = localURL(config.Bind) // The public name may not lead to this process.
		}
		if err := devfolder.Announce(serving, dir, demo.baseURL); err != nil {
			return err
		}
		if err := demo.run(serving); serving.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("the demo failed: %w", err)
		}
		shown = true
		if o.Once {
			stopServing()
		} else {
			screen.invite(demo.baseURL, o.Settings.NativeBearerTokenFile, receiver.origin, skillToTry(config), consoleLink)
		}
		return nil
	})

	if err := group.Wait(); err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	if o.Once && !shown {
		return errors.New("stopped before the demo ended")
	}
	screen.stopped(config.StorageDir)
	return nil
}

// checkBind finds a busy port before Postgres is started in vain, and returns the address to bind.
func checkBind(config *settings.Config) (string, error) {
	listener, err := net.Listen("tcp", config.Bind)
	if errors.Is(err, syscall.EADDRINUSE) {
		return "", fmt.Errorf("--bind: %s is already in use, perhaps by another Postrider; stop that, or give --bind 127.0.0.1:0 for any free port", config.Bind)
	}
	if err != nil {
		return "", fmt.Errorf("--bind: %w; give an address of this machine, such as 127.0.0.1:18080", err)
	}
	if config.PublicBaseURL == "" {
		return config.Bind, listener.Close()
	}
	// The server will report only its public URL, so a port of 0 is settled here.
	return listener.Addr().String(), listener.Close()
}

// localURL reaches a listener from this machine. HTTP_PROXY would be given a request to 0.0.0.0, token and all.
func localURL(bind string) string {
	if host, port, _ := net.SplitHostPort(bind); net.ParseIP(host).IsUnspecified() {
		bind = net.JoinHostPort(receiverHost, port)
	}
	return "http://" + bind
}
