// Package identity says who a caller is and what it may do.
package identity

import (
	"slices"

	"github.com/postrider/postrider/wire"
)

// The scopes that Postrider itself asks for.
const (
	ScopeRead    = "action:read"
	ScopeWrite   = "action:write"
	ScopeApprove = "action:approve"
)

// Caller is an authenticated principal. Only a credential makes one.
type Caller struct {
	Principal string
	Scopes    []string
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
