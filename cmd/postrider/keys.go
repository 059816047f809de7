package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/internal/devfolder"
	"github.com/postrider/postrider/internal/exit"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/internal/terminal"
)

type keysCommand struct {
	Generate generateKeyCommand `cmd:"" help:"Make a signing seed, an encryption key or a token."`
	Reseal   resealCommand      `cmd:"" help:"Move all stored push secrets to the first encryption key, while the service runs."`
}

type generateKeyCommand struct {
	File string `arg:"" optional:"" help:"A new file for the key, which only its owner can read. Without one, the key is printed."`
}

func (*generateKeyCommand) Help() string { return examples("postrider keys generate signing-seed") }

func (c *generateKeyCommand) Run() error {
	if c.File == "" || c.File == "-" {
		_, err := fmt.Println(crypto.GenerateHex())
		return err
	}
	err := settings.GenerateKeyFile(c.File)
	if errors.Is(err, fs.ErrExist) {
		return exit.Refused.Errorf("%q exists, and may hold a key in use: choose a new name", c.File)
	}
	return err
}

type resealCommand struct {
	databaseFlags
	settings.Keys `group:"Keys"`
}

func (*resealCommand) Help() string {
	return examples("postrider keys reseal --a2a-push-encryption-key-file new.key --a2a-push-encryption-key-file old.key")
}

func (c *resealCommand) Run(ctx context.Context) error {
	devfolder.FillKeys(&c.Database, &c.Keys)
	config, err := c.config()
	if err := cmp.Or(err, c.ResolveKeys(config)); err != nil {
		return exit.Usage.Wrap(err)
	}
	if config.KeyRing == nil {
		return exit.Usage.Errorf("no encryption key: give --a2a-push-encryption-key-file for the new key, and again for each old one")
	}
	var done callbacks.Resealed
	err = withCurrentSchema(ctx, config, func(db *postgres.DB) (err error) {
		defer terminal.Progress("")
		done, err = callbacks.Reseal(ctx, db, config.KeyRing, func(sofar callbacks.Resealed) { terminal.Progress(describeResealed(sofar)) })
		if err != nil {
			return fmt.Errorf("stopped after moving %d; it is safe to run this again: %w", done.Moved, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := c.print(done, "key "+config.KeyRing.IDs()[0]+": "+describeResealed(done)+"\n"); err != nil {
		return err
	}
	if done.Unopened > 0 {
		return errors.New("some push configs are damaged, or sealed with a key that was not given: " +
			"retire no key yet, add the old ones with --a2a-push-encryption-key-file, and run this again")
	}
	return nil
}

func describeResealed(done callbacks.Resealed) string {
	return fmt.Sprintf("%d push configs seen, %d moved, %d unopened", done.Seen, done.Moved, done.Unopened)
}
