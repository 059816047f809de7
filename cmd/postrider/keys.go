package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/mattn/go-isatty"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/settings"
)

type keysCommand struct {
	Generate generateKeyCommand `cmd:"" help:"Make a signing seed or an encryption key."`
	Reseal   resealCommand      `cmd:"" help:"Move all stored push secrets to the first encryption key, while the service runs."`
}

type generateKeyCommand struct {
	File string `arg:"" optional:"" help:"A new file for the key, which only its owner can read. Without one, the key is printed."`
}

func (c *generateKeyCommand) Run() error {
	line := crypto.GenerateHex() + "\n"
	if c.File == "" || c.File == "-" {
		_, err := os.Stdout.WriteString(line)
		return err
	}
	file, err := os.OpenFile(c.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%q exists, and may hold a key in use: choose a new name", c.File)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(c.File))
	}
	return nil
}

type resealCommand struct {
	JSON bool `name:"json" env:"-" help:"Print the counts as JSON."`
	settings.Settings
}

func (c *resealCommand) Run(ctx context.Context) error {
	config, err := c.ResolveWorker()
	if err != nil {
		return err
	}
	if config.KeyRing == nil {
		return errors.New("no encryption key: give --a2a-push-encryption-key-file for the new key, and again for each old one")
	}
	var done callbacks.Resealed
	err = withServiceDatabase(ctx, config, func(db *postgres.DB) (err error) {
		defer showProgress("")
		done, err = callbacks.Reseal(ctx, db, config.KeyRing, func(sofar callbacks.Resealed) { showProgress(describeResealed(sofar)) })
		if err != nil {
			return fmt.Errorf("stopped after moving %d; it is safe to run this again: %w", done.Moved, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := c.print(done, config.KeyRing.IDs()[0]); err != nil {
		return err
	}
	if done.Unopened > 0 {
		return errors.New("some push configs are damaged, or sealed with a key that was not given: " +
			"retire no key yet, add the old ones with --a2a-push-encryption-key-file, and run this again")
	}
	return nil
}

func (c *resealCommand) print(done callbacks.Resealed, keyID string) error {
	line := []byte("key " + keyID + ": " + describeResealed(done))
	if c.JSON {
		var err error
		if line, err = json.Marshal(done); err != nil {
			return err
		}
	}
	_, err := os.Stdout.Write(append(line, '\n'))
	return err
}

func describeResealed(done callbacks.Resealed) string {
	return fmt.Sprintf("%d push configs seen, %d moved, %d unopened", done.Seen, done.Moved, done.Unopened)
}

// showProgress replaces the last line of a terminal, and keeps out of logs and pipes.
func showProgress(line string) {
	if isatty.IsTerminal(os.Stderr.Fd()) {
		fmt.Fprint(os.Stderr, "\r\x1b[K", line)
	}
}
