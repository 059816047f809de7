package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"strings"
	"time"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed credentials.sql
	credentialQueries string
	credentialColumns = strings.NewReplacer("{credential}", postgres.Named(credentialQueries, "credential"))
	issueSQL          = credentialColumns.Replace(postgres.Named(credentialQueries, "issue"))
	listSQL           = credentialColumns.Replace(postgres.Named(credentialQueries, "list"))
	revokeSQL         = credentialColumns.Replace(postgres.Named(credentialQueries, "revoke"))
	revokeOfSQL       = postgres.Named(credentialQueries, "revokeOf")
	findSQL           = postgres.Named(credentialQueries, "find")
	revokedSinceSQL   = postgres.Named(credentialQueries, "revokedSince")

	errNoCredential = wire.Errorf(wire.NotFound, "there is no such credential")
)

const tokenPrefix = "prt_"

// Credential is a stored token, without the token.
type Credential struct {
	ID        string     `json:"id"`
	Principal string     `json:"principal"`
	Scopes    []string   `json:"scopes"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at,omitzero"`
	RevokedAt *time.Time `json:"revoked_at,omitzero"`
}

// Issued is a new credential. This is the only time that its token is known.
type Issued struct {
	Credential
	Token string `json:"token"`
}

// Issue makes a token for a principal that the operator names. A lifetime of 0 has no end.
func Issue(ctx context.Context, db *postgres.DB, principal string, scopes []string, lifetime time.Duration) (*Issued, error) {
	if err := cmp.Or(CheckName("the principal", principal), CheckScopes("a scope", scopes)); err != nil {
		return nil, err
	}
	return issue(ctx, db, principal, scopes, lifetime)
}

// A token holds over 256 random bits, so a plain hash of it cannot be reversed.
func issue(ctx context.Context, db *postgres.DB, principal string, scopes []string, lifetime time.Duration) (*Issued, error) {
	token := tokenPrefix + rand.Text() + rand.Text()
	hash, id := sha256.Sum256([]byte(token)), "cr_"+strings.ToLower(rand.Text()[:16])
	stored, err := postgres.Rows[Credential](ctx, db, issueSQL, id, hash[:], principal, scopes, lifetime)
	if err != nil {
		return nil, err
	}
	return &Issued{Credential: stored[0], Token: token}, nil
}

// List returns the credentials of one principal, or of all if that is empty.
// ended includes those that were revoked or have expired.
func List(ctx context.Context, db *postgres.DB, principal string, ended bool) ([]Credential, error) {
	return postgres.Rows[Credential](ctx, db, listSQL, principal, ended)
}

// Revoke ends a credential on every replica within a few seconds. A repeat changes nothing.
func Revoke(ctx context.Context, db *postgres.DB, id string) (Credential, error) {
	revoked, err := postgres.Rows[Credential](ctx, db, revokeSQL, id)
	if err != nil || len(revoked) == 0 {
		return Credential{}, cmp.Or[error](err, errNoCredential)
	}
	return revoked[0], nil
}
