package rig

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
)

// OpenRegistration is the flag that lets a [Key] register.
const OpenRegistration = "--open-registration"

// Credential is a stored token.
type Credential struct {
	ID, Principal, Token string
}

// IssueToken stores a token as `postrider tokens create` would, but with no
// process to start. Without scopes it gets action:read and action:write. The
// cluster must have started a process, which makes the tables.
func (c *Cluster) IssueToken(principal string, scopes ...string) Credential {
	c.t.Helper()
	if len(scopes) == 0 {
		scopes = []string{"action:read", "action:write"}
	}
	issued := Credential{ID: "cr_" + rand.Text(), Principal: principal, Token: "prt_" + rand.Text() + rand.Text()}
	hash := sha256.Sum256([]byte(issued.Token))
	c.Exec("INSERT INTO credentials (id, hash, principal, scopes) VALUES ($1, $2, $3, $4)", issued.ID, hash[:], principal, scopes)
	return issued
}

// Revoke ends a credential. An api that has seen it takes a few seconds to notice.
func (c *Cluster) Revoke(credential Credential) {
	c.t.Helper()
	if c.Exec("UPDATE credentials SET revoked_at = now() WHERE id = $1", credential.ID) != 1 {
		c.t.Fatalf("there is no credential %s", credential.ID)
	}
}

// Key is the Ed25519 key of a self-registered identity.
type Key struct {
	// Public is spelled as the identity routes take it.
	Public  string
	private ed25519.PrivateKey
}

// NewIdentityKey returns a key that no server has seen.
func NewIdentityKey() Key {
	private := ed25519.NewKeyFromSeed(NewKey())
	return Key{Public: base64.RawURLEncoding.EncodeToString(private[ed25519.SeedSize:]), private: private}
}

// Sign returns the key's signature, spelled as the identity routes take it.
func (k Key) Sign(payload string) string {
	return base64.RawURLEncoding.EncodeToString(ed25519.Sign(k.private, []byte(payload)))
}

// PostIdentity calls the identity route "challenges", "register" or "revoke", with no credential.
func (c *Client) PostIdentity(route string, body Object) Reply {
	c.t.Helper()
	return c.WithHeader("Authorization", "").WithHeader("Accept-Version", "1").Do(http.MethodPost, "/api/v1/identity/"+route, string(c.encode(body)))
}

// Prove asks for a challenge, and returns the body that answers it.
func (c *Client) Prove(key Key, purpose string) Object {
	c.t.Helper()
	challenge := c.PostIdentity("challenges", Object{"public_key": key.Public, "purpose": purpose}).Result()
	return Object{
		"challenge_id": challenge.Get("challenge_id").String(), "public_key": key.Public,
		"signature": key.Sign(challenge.Get("sign_payload").String()),
	}
}

// Register gets a credential for a key, from an api with [OpenRegistration].
func (c *Client) Register(key Key) Credential {
	c.t.Helper()
	issued := c.PostIdentity("register", c.Prove(key, "register")).Result().Get("credential")
	return Credential{ID: issued.Get("id").String(), Principal: issued.Get("principal").String(), Token: issued.Get("token").String()}
}

// NewIdentity registers a new key, and returns a client that calls as its principal.
func (c *Client) NewIdentity() (client *Client, principal string) {
	c.t.Helper()
	credential := c.Register(NewIdentityKey())
	return c.WithToken(credential.Token), credential.Principal
}
