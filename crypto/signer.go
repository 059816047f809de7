package crypto

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Changing this label changes every published card key.
const cardKeyLabel = "postrider/v1/agent-card-key"

// Signer makes Standard Webhooks v2a signatures. It is safe for concurrent
// use. A nil Signer has no keys and makes no signatures.
type Signer struct {
	keys func() []ed25519.PrivateKey // A closure, for the reason given at secret.
}

// NewSigner returns a signer that signs with every seed, or nil for no seeds.
func NewSigner(seeds ...Seed) *Signer {
	if len(seeds) == 0 {
		return nil
	}
	keys := make([]ed25519.PrivateKey, len(seeds))
	for i, seed := range seeds {
		keys[i] = ed25519.NewKeyFromSeed(seed.bytes())
	}
	return &Signer{func() []ed25519.PrivateKey { return keys }}
}

// Sign returns the whole webhook-signature header, one signature per key.
// The endpoint id must come from [EndpointID]: an empty or dotted one panics.
func (s *Signer) Sign(endpointID, webhookID string, at time.Time, body []byte) string {
	digest := must(standardwebhooks.AsymmetricSignedContentHash(endpointID, webhookID, at, body))
	return strings.Join(perKey(s, func(key ed25519.PrivateKey) string {
		return must(standardwebhooks.FormatAsymmetricSignature(ed25519.Sign(key, digest)))
	}), " ")
}

// PublicKeys returns the whpk_ keys that verify callbacks, in the seeds' order.
func (s *Signer) PublicKeys() []string {
	return perKey(s, func(key ed25519.PrivateKey) string {
		return must(standardwebhooks.FormatAsymmetricPublicKey(ed25519.PublicKey(key[ed25519.SeedSize:])))
	})
}

// CardKeys returns one key per seed for signing the agent card. They are
// derived, so a card's signature can never pass for a callback's.
func (s *Signer) CardKeys() []ed25519.PrivateKey {
	return perKey(s, func(key ed25519.PrivateKey) ed25519.PrivateKey {
		return ed25519.NewKeyFromSeed(secret{key.Seed}.derive(cardKeyLabel, ed25519.SeedSize))
	})
}

func perKey[T any](s *Signer, use func(ed25519.PrivateKey) T) []T {
	if s == nil {
		return nil
	}
	keys := s.keys()
	results := make([]T, len(keys))
	for i, key := range keys {
		results[i] = use(key)
	}
	return results
}

// EndpointID names one principal's use of one origin. Signatures bind it, so
// another principal who aims a config at that origin gets none that verifies.
func EndpointID(principal, origin string) string {
	sum := sha256.Sum256([]byte(principal + "\n" + origin))
	return "ep_" + hex.EncodeToString(sum[:16])
}
