// Package crypto signs callbacks with Ed25519 and seals push secrets with
// AES-256-GCM. It does no I/O and has no algorithm options.
package crypto

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"golang.org/x/crypto/hkdf"
)

const (
	keySize  = 32
	redacted = "[redacted]"
)

// Seed is an Ed25519 signing seed. Only [ParseSeed] makes a usable one.
type Seed struct{ secret }

// SealingKey is an AES-256 key. Only [ParseSealingKey] makes a usable one.
type SealingKey struct{ secret }

// GenerateHex returns a new random key in the form that [ParseSeed] and
// [ParseSealingKey] read.
func GenerateHex() string {
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // Documented never to fail.
	return hex.EncodeToString(key)
}

// ParseSeed reads 64 hex digits of either case. Its error never quotes them.
func ParseSeed(hex string) (Seed, error) {
	key, err := parseSecret(hex)
	return Seed{key}, err
}

// ParseSealingKey reads 64 hex digits of either case. Its error never quotes them.
func ParseSealingKey(hex string) (SealingKey, error) {
	key, err := parseSecret(hex)
	return SealingKey{key}, err
}

// secret keeps its bytes in a closure, because fmt skips the methods of an
// unexported field and prints it by reflection, which cannot enter a closure.
type secret struct{ bytes func() []byte }

func parseSecret(digits string) (secret, error) {
	if len(digits) != 2*keySize {
		return secret{}, fmt.Errorf("a key is %d hex digits, but this has %d characters", 2*keySize, len(digits))
	}
	key, err := hex.DecodeString(digits)
	if err != nil {
		return secret{}, errors.New("a key holds only the hex digits 0-9 and a-f")
	}
	return secret{func() []byte { return key }}, nil
}

// Format prints a placeholder for every verb.
func (secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// LogValue logs a placeholder.
func (secret) LogValue() slog.Value { return slog.StringValue(redacted) }

// derive returns bytes that reveal nothing of the secret, nor of what another
// label derives from it.
func (s secret) derive(label string, size int) []byte {
	derived := make([]byte, size)
	must(io.ReadFull(hkdf.New(sha256.New, s.bytes(), nil, []byte(label)), derived))
	return derived
}

// must is for calls that fail only on arguments that this package's types rule out.
func must[T any](value T, err error) T {
	if err != nil {
		panic("crypto: " + err.Error())
	}
	return value
}
