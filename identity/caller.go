// Package identity says who a caller is and what it may do.
package identity

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/postrider/postrider/wire"
)

// The scopes that Postrider itself asks for.
const (
	ScopeRead    = "action:read"
	ScopeWrite   = "action:write"
	ScopeApprove = "action:approve"
)

// Principals that the operator does not name start with their source, and no
// name of the operator's may.
const (
	keyPrefix  = "key:"
	oidcPrefix = "oidc:"
)

// Operator signs what is decided in the console or by a command. No caller has this name.
const Operator = "postrider:operator"

const maxPrincipalBytes = 256

// ErrEnded is the answer once a credential is revoked or has expired.
var ErrEnded = wire.Errorf(wire.Unauthenticated, "the bearer token was revoked, or has expired")

// Caller is an authenticated principal. Only a credential makes one.
type Caller struct {
	Principal string
	Scopes    []string
	// Expires is zero if the credential does not.
	Expires time.Time
	stored  *cached
}

// SelfRegistered callers may use only public skills.
func (c Caller) SelfRegistered() bool { return strings.HasPrefix(c.Principal, keyPrefix) }

// Revoked is closed when the caller's credential is. Whatever outlasts a
// request must ask for it again every few minutes.
func (c Caller) Revoked() <-chan struct{} {
	if c.stored == nil {
		return nil
	}
	c.stored.touch()
	return c.stored.revoked
}

// Ended reports whether the credential has stopped being good.
func (c Caller) Ended() bool {
	select {
	case <-c.Revoked():
		return true
	default:
		return !c.Expires.IsZero() && !time.Now().Before(c.Expires)
	}
}

// Require refuses a caller that lacks any of the scopes.
func (c Caller) Require(scopes ...string) error {
	for _, scope := range scopes {
		if !slices.Contains(c.Scopes, scope) {
			return wire.Errorf(wire.Forbidden, "this credential lacks the scope %s", scope)
		}
	}
	return nil
}

// CheckName refuses what the operator may not call a principal. field names it in the error.
func CheckName(field, name string) error {
	switch {
	case !fitsPrincipal(name):
		return wire.Invalid(field, "must be 1 to %d bytes of UTF-8 without control characters", maxPrincipalBytes)
	case name == Operator:
		return wire.Invalid(field, "must not be %s, which marks the operator's own decisions", Operator)
	case strings.HasPrefix(name, keyPrefix) || strings.HasPrefix(name, oidcPrefix):
		return wire.Invalid(field, "must not start with %s or %s, which mark self-registered and OIDC principals", keyPrefix, oidcPrefix)
	}
	return nil
}

func fitsPrincipal(name string) bool {
	return name != "" && len(name) <= maxPrincipalBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// CheckScopes refuses scopes that a header or a card could not carry.
func CheckScopes(field string, scopes []string) error {
	for _, scope := range scopes {
		if scope == "" || strings.ContainsFunc(scope, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return wire.Invalid(field, "must be ASCII without spaces; repeat the flag, or separate scopes with commas")
		}
	}
	return nil
}
