package identity

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	_ "embed"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"filippo.io/edwards25519"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed registry.sql
	registryQueries string
	challengeSQL    = postgres.Named(registryQueries, "challenge")
	consumeSQL      = postgres.Named(registryQueries, "consume")
	lockKeySQL      = postgres.Named(registryQueries, "lockKey")
	liveSQL         = postgres.Named(registryQueries, "live")

	errChallenge = wire.Errorf(wire.Unauthenticated, "the challenge is unknown, expired, used, or for another key or purpose: ask for a new one")
)

// What a challenge can be for.
const (
	purposeRegister = "register"
	purposeRevoke   = "revoke"
)

const (
	challengeLife     = time.Minute
	credentialsPerKey = 100
)

// Registry gives credentials to whoever proves that they hold a key.
type Registry struct {
	DB        *postgres.DB
	ServiceID string
}

// Challenge is text for a key's holder to sign.
type Challenge struct {
	ID        string    `json:"challenge_id"`
	Payload   string    `json:"sign_payload"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Proof answers a challenge.
type Proof struct {
	ChallengeID string `json:"challenge_id"`
	PublicKey   string `json:"public_key"`
	Signature   string `json:"signature"`
}

// Challenge returns a challenge that is good once, for this key and purpose.
func (r *Registry) Challenge(ctx context.Context, publicKey, purpose string) (*Challenge, error) {
	key, err := parseKey(publicKey)
	if err != nil {
		return nil, err
	}
	if purpose != purposeRegister && purpose != purposeRevoke {
		return nil, wire.Invalid("purpose", "must be %q or %q", purposeRegister, purposeRevoke)
	}
	c := &Challenge{ID: "ch_" + rand.Text()}
	c.Payload = r.payload(c.ID, purpose, key)
	expires, err := postgres.Values[time.Time](ctx, r.DB, challengeSQL, c.ID, c.Payload, challengeLife)
	if err != nil {
		return nil, err
	}
	c.ExpiresAt = expires[0].UTC()
	return c, nil
}

func (r *Registry) payload(id, purpose string, key ed25519.PublicKey) string {
	return fmt.Sprintf("postrider identity challenge v1\nservice: %s\npurpose: %s\nprincipal: %s\nchallenge: %s", r.ServiceID, purpose, keyPrincipal(key), id)
}

// Register returns a new credential for a key. The principal is the key's, so
// registering again is how its holder gets another.
func (r *Registry) Register(ctx context.Context, proof Proof) (issued *Issued, err error) {
	err = r.proven(ctx, proof, purposeRegister, func(tx *postgres.DB, principal string) error {
		if _, err := tx.Exec(ctx, lockKeySQL, principal); err != nil {
			return err
		}
		live, err := tx.Exec(ctx, liveSQL, principal)
		if err != nil {
			return err
		}
		if live >= credentialsPerKey {
			return wire.Errorf(wire.Conflict, "a key may have at most %d credentials: revoke some first", credentialsPerKey)
		}
		issued, err = issue(ctx, tx, principal, []string{ScopeRead, ScopeWrite}, 0)
		return err
	})
	return issued, err
}

// Revoke ends one of a key's credentials or, without an id, all of them.
func (r *Registry) Revoke(ctx context.Context, proof Proof, credentialID string) (revoked int64, err error) {
	err = r.proven(ctx, proof, purposeRevoke, func(tx *postgres.DB, principal string) error {
		if credentialID != "" && !fitsPrincipal(credentialID) {
			return errNoCredential
		}
		if revoked, err = tx.Exec(ctx, revokeOfSQL, principal, credentialID); err == nil && revoked == 0 && credentialID != "" {
			return errNoCredential
		}
		return err
	})
	return revoked, err
}

// proven consumes a well-signed challenge, together with what act stores.
func (r *Registry) proven(ctx context.Context, proof Proof, purpose string, act func(tx *postgres.DB, principal string) error) error {
	key, err := parseKey(proof.PublicKey)
	if err != nil {
		return err
	}
	signature, err := decodeURLBase64(proof.Signature)
	switch {
	case err != nil || len(signature) != ed25519.SignatureSize:
		return wire.Invalid("signature", "must be the 64 bytes of an Ed25519 signature, as unpadded base64url")
	case !fitsPrincipal(proof.ChallengeID):
		return wire.Invalid("challenge_id", "must be the id that came with the challenge")
	}
	payload := r.payload(proof.ChallengeID, purpose, key)
	if !ed25519.Verify(key, []byte(payload), signature) {
		return wire.Errorf(wire.Unauthenticated, "the signature is not this key's over the sign_payload of a challenge to %s", purpose)
	}
	return r.DB.Transaction(ctx, func(tx *postgres.DB) error {
		consumed, err := tx.Exec(ctx, consumeSQL, proof.ChallengeID, payload)
		if err != nil {
			return err
		}
		if consumed == 0 {
			return errChallenge
		}
		return act(tx, keyPrincipal(key))
	})
}

// parseKey refuses points of small order, for which anyone can sign, and second
// spellings of a point.
func parseKey(text string) (ed25519.PublicKey, error) {
	key, err := decodeURLBase64(text)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, wire.Invalid("public_key", "must be the 32 raw bytes of an Ed25519 key, as unpadded base64url")
	}
	point, err := new(edwards25519.Point).SetBytes(key)
	if err != nil || !bytes.Equal(point.Bytes(), key) || point.MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 1 {
		return nil, wire.Invalid("public_key", "is a weak key, or no Ed25519 key at all")
	}
	return key, nil
}

func decodeURLBase64(text string) ([]byte, error) {
	return base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "="))
}

func keyPrincipal(key ed25519.PublicKey) string {
	return keyPrefix + base64.RawURLEncoding.EncodeToString(key)
}
