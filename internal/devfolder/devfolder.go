// Package devfolder is what `postrider dev` keeps on disk, and how the other
// commands find it, so that they need no flags beside it.
package devfolder

import (
	"context"
	"net/url"
	"os"
	"path/filepath"

	"github.com/postrider/postrider/internal/embedded"
	"github.com/postrider/postrider/internal/settings"
)

// Dir is the folder that dev uses unless it is given another.
const Dir = ".postrider"

// The files in it.
const (
	Token         = "token"
	SigningSeed   = "signing-seed"
	EncryptionKey = "encryption-key"
	serverURL     = "url"
)

// Announce records where dev serves, until ctx ends.
func Announce(ctx context.Context, dir, baseURL string) error {
	path := filepath.Join(dir, serverURL)
	context.AfterFunc(ctx, func() { _ = os.Remove(path) })
	return os.WriteFile(path, []byte(baseURL+"\n"), 0o600)
}

// Server returns the URL of the dev that runs here, or "". A folder may have
// come from anywhere, so it cannot lead a token off this machine.
func Server() string {
	text, _ := settings.ReadText("", filepath.Join(Dir, serverURL)) // No file, no dev.
	if parsed, err := url.Parse(text); err == nil && settings.IsLoopback(parsed.Hostname()) {
		return text
	}
	return ""
}

// FillDatabase chooses dev's database if there is one here, and no other was given.
func FillDatabase(d *settings.Database) {
	if d.PostgresURL == "" && d.PostgresURLFile == "" && d.StorageDir == "" && embedded.Exists(Dir) {
		d.StorageDir = Dir
	}
}

// FillKeys chooses the keys that dev made beside the database, for each kind that was not given.
func FillKeys(d *settings.Database, k *settings.Keys) {
	FillDatabase(d)
	kept := func(name string) []string {
		path := filepath.Join(d.StorageDir, name)
		if _, err := os.Stat(path); err != nil || d.StorageDir == "" {
			return nil
		}
		return []string{path}
	}
	if len(k.SigningSeedFiles)+len(k.SigningSeedsHex) == 0 {
		k.SigningSeedFiles = kept(SigningSeed)
	}
	if len(k.EncryptionKeyFiles)+len(k.EncryptionKeysHex) == 0 {
		k.EncryptionKeyFiles = kept(EncryptionKey)
	}
}
