package dev

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/internal/settings"
)

const defaultDir = ".postrider"

// fillIn supplies what a first run needs and the user did not give. It returns
// the directory that keeps those things from one run to the next.
func fillIn(s *settings.Settings) (dir string, err error) {
	dir = cmp.Or(s.StorageDir, defaultDir)
	if s.PostgresURL == "" && s.PostgresURLFile == "" {
		s.StorageDir = dir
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
		s.NativeBearerTokenFile = secret("token")
	}
	if len(s.SigningSeedFiles)+len(s.SigningSeedsHex) == 0 {
		s.SigningSeedFiles = []string{secret("signing-seed")}
	}
	if len(s.EncryptionKeyFiles)+len(s.EncryptionKeysHex) == 0 {
		s.EncryptionKeyFiles = []string{secret("encryption-key")}
	}
	if err := createSecrets(dir, missing); err != nil {
		return "", fmt.Errorf("--storage-dir: %w; give a directory that this user can write to", err)
	}
	return dir, nil
}

// createSecrets makes each file that does not exist yet. It never replaces
// one: a lost encryption key would lock away every stored push secret.
func createSecrets(dir string, paths []string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, path := range paths {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		_, err = file.WriteString(crypto.GenerateHex() + "\n")
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return errors.Join(err, os.Remove(path))
		}
	}
	return nil
}
