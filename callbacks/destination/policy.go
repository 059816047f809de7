// Package destination decides where a callback may go, makes one attempt to
// send it there, and says when to try again.
package destination

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

const (
	ruleHTTPS     = "the URL must use https"
	rulePlainHTTP = "plain http is allowed only to an address inside an allowed network; use https"
)

// RefusalError says which rule a destination breaks. Its text repeats nothing
// of the URL but the host, so it is safe to return and to log.
type RefusalError struct{ Rule string }

func (e *RefusalError) Error() string { return e.Rule }

func refuse(rule string) error { return &RefusalError{Rule: rule} }

// Policy is the operator's rule on where callbacks may go. It never changes
// and is safe for concurrent use.
type Policy struct {
	hosts     map[string]netip.Addr // By normal form; the value is valid for an address.
	networks  []netip.Prefix
	allowHTTP bool
}

// NewPolicy allows exactly the given hosts, on any port; with none it allows
// nothing. Their addresses must be public or inside one of networks. With
// allowHTTP, plain HTTP may go to addresses inside networks, and nowhere else.
// It fails only on a malformed host.
func NewPolicy(hosts []string, networks []netip.Prefix, allowHTTP bool) (*Policy, error) {
	policy := &Policy{hosts: map[string]netip.Addr{}, networks: slices.Clone(networks), allowHTTP: allowHTTP}
	for i, host := range hosts {
		name, literal, err := normalizeHost(strings.Trim(host, "[]"))
		if err != nil && strings.ContainsAny(host, "@/?") {
			// A pasted URL may hold a secret, so it is not quoted.
			return nil, fmt.Errorf("entry %d is more than a host: %w", i+1, err)
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", host, err)
		}
		policy.hosts[name] = literal
	}
	return policy, nil
}

// Check vets a URL for registration and returns its [Origin]. It does no DNS:
// a name's addresses are vetted as they are dialled. Any error is a [*RefusalError].
func (p *Policy) Check(rawURL string) (origin string, err error) {
	to, err := p.vet(rawURL)
	if err != nil {
		return "", err
	}
	return to.origin(), nil
}

func (p *Policy) vet(rawURL string) (target, error) {
	to, err := parseTarget(rawURL, p.hosts)
	if err != nil {
		return target{}, err
	}
	_, listed := p.hosts[to.host]
	plain := to.url.Scheme == "http"
	switch {
	case plain && !p.allowHTTP:
		return target{}, refuse(ruleHTTPS)
	case !listed:
		return target{}, refuse("the host " + to.host + " is not on the callback allowlist")
	case to.literal.IsValid():
		return to, p.vetAddress(to.literal, plain)
	case plain && len(p.networks) == 0:
		return target{}, refuse(rulePlainHTTP)
	}
	return to, nil
}

// vetAddress does not name the address, which would show a config's owner
// what our resolver knows of the internal network.
func (p *Policy) vetAddress(addr netip.Addr, plain bool) error {
	switch class := classify(addr, p.networks); {
	case class == classExcepted, class == classPublic && !plain:
		return nil
	case class == classPublic:
		return refuse(rulePlainHTTP)
	default:
		return refuse("the host's address is blocked: it is " + string(class) + " and in no allowed network")
	}
}
