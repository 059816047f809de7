package dev

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/postrider/postrider/internal/devfolder"
	"github.com/postrider/postrider/internal/settings"
)

// fillIn supplies what a first run needs and the user did not give. It returns
// the directory that keeps those things from one run to the next.
func fillIn(s *settings.Settings) (dir string, err error) {
	dir = cmp.Or(s.StorageDir, devfolder.Dir)
	if s.PostgresURL == "" && s.PostgresURLFile == "" {
		s.StorageDir = dir
	}
	s.AdminBind = cmp.Or(s.AdminBind, "127.0.0.1:0")
	// Plain HTTP lets `postrider listen` work. It must reach no network of the user's,
	// and open this machine's ports to no caller who could not reach them anyway.
	host, _, _ := net.SplitHostPort(s.Bind) // A malformed one is refused later.
	if len(s.CallbackAllowedNetworks) == 0 && s.PublicBaseURL == "" && settings.IsLoopback(host) {
		s.CallbackAllowHTTP = true
	}
	s.CallbackAllowedHosts = append(s.CallbackAllowedHosts, receiverHost)
	s.CallbackAllowedNetworks = append(s.CallbackAllowedNetworks, receiverHost+"/32")

	var missing []string
	secret := func(name string) string {
		path := filepath.Join(dir, name)
		missing = append(missing, path)
		return path
	}
	if s.NativeBearerTokenFile == "" {
		s.NativeBearerTokenFile = secret(devfolder.Token)
	}
	if len(s.SigningSeedFiles)+len(s.SigningSeedsHex) == 0 {
		s.SigningSeedFiles = []string{secret(devfolder.SigningSeed)}
	}
	if len(s.EncryptionKeyFiles)+len(s.EncryptionKeysHex) == 0 {
		s.EncryptionKeyFiles = []string{secret(devfolder.EncryptionKey)}
	}
	if err := createSecrets(dir, missing); err != nil {
		return "", fmt.Errorf("--storage-dir: %w; give a directory that this user can write to", err)
	}
	return dir, nil
}

// createSecrets makes each file that does not exist yet.
func createSecrets(dir string, paths []string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if dir == devfolder.Dir { // It may lie in the user's own repository.
		if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600); err != nil {
			return err
		}
	}
	for _, path := range paths {
		if err := settings.GenerateKeyFile(path); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
