package crypto

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
)

// A sealed value is: layout version, key id, nonce, ciphertext with its tag.
const (
	layoutVersion = 1
	keyIDSize     = 8
	headerSize    = 1 + keyIDSize

	// Changing this label orphans every stored value.
	keyIDLabel = "postrider/v1/sealing-key-id"
)

var (
	errLayout  = errors.New("not a sealed value of a known layout")
	errAltered = errors.New("the sealed value was altered, or belongs to another record")
)

// MissingKeyError reports a value sealed by a key that is not in the ring.
// The value opens again once that key is back.
type MissingKeyError struct{ ID string }

func (e *MissingKeyError) Error() string {
	return "the encryption key with id " + e.ID + " is not configured"
}

// KeyRing seals with its first key and opens with any. It is safe for
// concurrent use. A nil KeyRing has no keys: it opens nothing and cannot seal.
type KeyRing struct{ keys []ringKey }

type ringKey struct {
	id     string
	header []byte
	aead   func() cipher.AEAD // A closure, for the reason given at secret.
}

// NewKeyRing returns a ring of the keys, or nil for none.
func NewKeyRing(keys ...SealingKey) *KeyRing {
	if len(keys) == 0 {
		return nil
	}
	ring := &KeyRing{}
	for _, key := range keys {
		header := append([]byte{layoutVersion}, key.derive(keyIDLabel, keyIDSize)...)
		aead := must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key.bytes()))))
		ring.keys = append(ring.keys, ringKey{KeyID(header), header, func() cipher.AEAD { return aead }})
	}
	return ring
}

// Seal encrypts plaintext so that it opens only with the same binding.
// Nonces are random, so one key is good for 2^32 values.
func (r *KeyRing) Seal(plaintext []byte, binding ...string) []byte {
	key := r.keys[0]
	sealed := make([]byte, 0, headerSize+len(plaintext)+key.aead().Overhead())
	return key.aead().Seal(append(sealed, key.header...), nil, plaintext, key.associatedData(binding))
}

// Open reverses [KeyRing.Seal]. Its error is a [*MissingKeyError] when the
// ring lacks the key that sealed the value.
func (r *KeyRing) Open(sealed []byte, binding ...string) ([]byte, error) {
	id := KeyID(sealed)
	if id == "" {
		return nil, errLayout
	}
	index := slices.Index(r.IDs(), id)
	if index < 0 {
		return nil, &MissingKeyError{ID: id}
	}
	key := r.keys[index]
	plaintext, err := key.aead().Open(nil, nil, sealed[headerSize:], key.associatedData(binding))
	if err != nil {
		return nil, errAltered
	}
	return plaintext, nil
}

// IDs returns the keys' ids in hex, the sealing key's first. They are safe to log.
func (r *KeyRing) IDs() []string {
	if r == nil {
		return nil
	}
	ids := make([]string, len(r.keys))
	for i, key := range r.keys {
		ids[i] = key.id
	}
	return ids
}

// KeyID returns the id of the key that sealed a value, or "" if it is not a
// sealed value.
func KeyID(sealed []byte) string {
	if len(sealed) < headerSize || sealed[0] != layoutVersion {
		return ""
	}
	return hex.EncodeToString(sealed[1:headerSize])
}

// associatedData prefixes each part with its length, so that ("ab", "c") and
// ("a", "bc") are different bindings.
func (k ringKey) associatedData(binding []string) []byte {
	data := append(make([]byte, 0, 256), k.header...)
	for _, part := range binding {
		data = binary.BigEndian.AppendUint64(data, uint64(len(part)))
		data = append(data, part...)
	}
	return data
}
