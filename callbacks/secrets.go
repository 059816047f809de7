package callbacks

import (
	"strings"

	"github.com/google/uuid"

	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/wire"
)

// secrets are what a config adds to a callback's headers. None holds a line
// break, so they are sealed as three lines.
type secrets struct{ token, scheme, credentials string }

// binding ties sealed secrets to their row. Copied to another, or left behind
// when the URL is changed, they do not open.
type binding struct {
	principal string
	task      uuid.UUID
	id, url   string
}

func (b binding) fields() []string { return []string{b.principal, b.task.String(), b.id, b.url} }

func newSecrets(token string, auth *wire.Authentication) secrets {
	if auth == nil {
		return secrets{token: token}
	}
	return secrets{token, auth.Scheme, auth.Credentials}
}

func (s secrets) seal(keys *crypto.KeyRing, to binding) []byte {
	if s == (secrets{}) {
		return nil
	}
	return keys.Seal([]byte(s.token+"\n"+s.scheme+"\n"+s.credentials), to.fields()...)
}

func openSecrets(keys *crypto.KeyRing, sealed []byte, to binding) (secrets, error) {
	if sealed == nil {
		return secrets{}, nil
	}
	plain, err := keys.Open(sealed, to.fields()...)
	if err != nil {
		return secrets{}, err
	}
	token, rest, _ := strings.Cut(string(plain), "\n")
	scheme, credentials, _ := strings.Cut(rest, "\n")
	return secrets{token, scheme, credentials}, nil
}
