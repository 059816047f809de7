package identity

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"

	"github.com/postrider/postrider/wire"
)

// Authenticator turns a bearer token into the caller that it stands for.
type Authenticator struct {
	digest [sha256.Size]byte
	native Caller
}

// NewAuthenticator accepts token as the native caller. With an empty token
// nobody gets in.
func NewAuthenticator(token string, native Caller) *Authenticator {
	return &Authenticator{digest: sha256.Sum256([]byte(token)), native: native}
}

// Authenticate refuses a missing or wrong token as wire.Unauthenticated.
// It compares digests, so its time says nothing of the token or its length.
func (a *Authenticator) Authenticate(_ context.Context, bearer string) (Caller, error) {
	if bearer == "" {
		return Caller{}, wire.Errorf(wire.Unauthenticated, "send a credential as Authorization: Bearer <token>")
	}
	digest := sha256.Sum256([]byte(bearer))
	if subtle.ConstantTimeCompare(digest[:], a.digest[:]) != 1 {
		return Caller{}, wire.Errorf(wire.Unauthenticated, "the bearer token is not valid")
	}
	return a.native, nil
}
