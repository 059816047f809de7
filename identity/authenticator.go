package identity

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"

	"github.com/postrider/postrider/wire"
)

var errInvalid = wire.Errorf(wire.Unauthenticated, "the bearer token is not valid")

type digest = [sha256.Size]byte

// Authenticator turns a bearer token into the caller that it stands for.
type Authenticator struct {
	// StaticToken, unless empty, stands for Static.
	StaticToken string
	Static      Caller
	Stored      *Cache
	// OIDC is nil without an issuer.
	OIDC *Issuer
	// OpenRegistration admits self-registered callers. Turned off, it shuts out those there are.
	OpenRegistration bool
	// Rate limits each principal's requests.
	Rate *Limiter
}

// Authenticate refuses a missing or wrong token as wire.Unauthenticated, and a
// caller that is past its rate as wire.RateLimited.
func (a *Authenticator) Authenticate(ctx context.Context, bearer string) (Caller, error) {
	caller, err := a.identify(ctx, bearer)
	switch {
	case err != nil:
		return Caller{}, err
	case caller.Ended():
		return Caller{}, ErrEnded
	case caller.SelfRegistered() && !a.OpenRegistration:
		return Caller{}, errInvalid
	}
	return caller, a.Rate.Take(caller.Principal)
}

// Only digests are compared, so the time taken says nothing of a token or its length.
func (a *Authenticator) identify(ctx context.Context, bearer string) (Caller, error) {
	if bearer == "" {
		return Caller{}, wire.Errorf(wire.Unauthenticated, "send a credential as Authorization: Bearer <token>")
	}
	given, static := sha256.Sum256([]byte(bearer)), sha256.Sum256([]byte(a.StaticToken))
	switch {
	case subtle.ConstantTimeCompare(given[:], static[:]) == 1:
		return a.Static, nil
	case strings.HasPrefix(bearer, tokenPrefix):
		return a.Stored.find(ctx, given)
	case a.OIDC != nil && strings.Count(bearer, ".") == 2:
		return a.OIDC.verify(ctx, bearer)
	}
	return Caller{}, errInvalid
}
