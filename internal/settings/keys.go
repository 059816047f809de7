package settings

import (
	"errors"
	"fmt"
	"os"

	"github.com/postrider/postrider/crypto"
)

// Keys is what signs callbacks and seals push secrets. Push needs both kinds.
type Keys struct {
	SigningSeedFiles   []string `name:"callback-signing-seed-file" placeholder:"FILE" help:"File that holds a 32-byte Ed25519 seed in hex. Every seed signs. Repeatable."`
	SigningSeedsHex    []string `name:"callback-signing-seed-hex" placeholder:"HEX" help:"Such a seed itself. These come after the seeds from files. Repeatable."`
	EncryptionKeyFiles []string `name:"a2a-push-encryption-key-file" placeholder:"FILE" help:"File that holds a 32-byte AES key in hex. The first key seals and all open. Repeatable."`
	EncryptionKeysHex  []string `name:"a2a-push-encryption-key-hex" placeholder:"HEX" env:"GETAIP_SERVER_A2A_PUSH_ENCRYPTION_KEY_HEX" help:"Such a key itself. These come after the keys from files. Repeatable."`
}

func (k *Keys) resolve(config *Config) error {
	seeds, seedErr := readKeys("--callback-signing-seed", k.SigningSeedFiles, k.SigningSeedsHex, crypto.ParseSeed)
	keys, keyErr := readKeys("--a2a-push-encryption-key", k.EncryptionKeyFiles, k.EncryptionKeysHex, crypto.ParseSealingKey)
	config.Signer, config.KeyRing = crypto.NewSigner(seeds...), crypto.NewKeyRing(keys...)
	return errors.Join(seedErr, keyErr)
}

// readKeys parses the values of stem-file, then those of stem-hex.
func readKeys[Key any](stem string, files, literals []string, parse func(string) (Key, error)) ([]Key, error) {
	const mend = "make one of 32 bytes with `postrider keys generate FILE`"
	var keys []Key
	for _, path := range entries(files) {
		digits, err := ReadText(stem+"-file", path)
		if err != nil {
			return nil, err
		}
		key, err := parse(digits)
		if err != nil {
			return nil, fmt.Errorf("%s-file: %q: %w; %s", stem, path, err, mend)
		}
		keys = append(keys, key)
	}
	for i, digits := range entries(literals) {
		key, err := parse(digits)
		if err != nil {
			return nil, fmt.Errorf("%s-hex: value %d: %w; %s", stem, i+1, err, mend)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// GenerateKeyFile writes a new key to a file that only its owner can read. It
// replaces none, since a lost encryption key locks away every stored push secret.
func GenerateKeyFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(crypto.GenerateHex() + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
