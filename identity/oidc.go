package identity

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"

	"github.com/postrider/postrider/wire"
)

const (
	// The issuer's keys are read afresh this often, so one that it withdraws
	// stops being trusted. A new one is fetched when a token first names it.
	keysLast = 5 * time.Minute
	// askPause keeps forged tokens, or an outage, from becoming a flood at the issuer.
	askPause = time.Second
)

var errIssuer = wire.Errorf(wire.Unavailable, "the token's issuer cannot be reached; try again")

// Issuer verifies the bearer tokens of one OIDC issuer.
type Issuer struct {
	URL      string
	audience string
	client   *http.Client
	loading  singleflight.Group
	loaded   atomic.Pointer[loadedVerifier]
}

// loadedVerifier has no verifier if the issuer has never answered.
type loadedVerifier struct {
	verifier *oidc.IDTokenVerifier
	until    time.Time
}

// NewIssuer does not contact the issuer: one that is down stops no start.
func NewIssuer(url, audience string) *Issuer {
	i := &Issuer{URL: url, audience: audience, client: &http.Client{Transport: &paced{}, Timeout: 10 * time.Second}}
	i.loaded.Store(&loadedVerifier{})
	return i
}

func (i *Issuer) verifier() *oidc.IDTokenVerifier {
	current := i.loaded.Load()
	if time.Now().After(current.until) {
		loading := i.loading.DoChan("", func() (any, error) { i.load(); return nil, nil })
		// After a long quiet the keys may be of any age, so wait for fresh ones.
		if current.verifier == nil || time.Since(current.until) > keysLast {
			<-loading
			current = i.loaded.Load()
		}
	}
	return current.verifier
}

func (i *Issuer) load() {
	ctx := oidc.ClientContext(context.Background(), i.client)
	provider, err := oidc.NewProvider(ctx, i.URL)
	if err == nil {
		err = readKeys(ctx, provider)
	}
	if err != nil {
		slog.Warn("could not read the OIDC issuer's discovery document or keys", "error", err)
		i.loaded.Store(&loadedVerifier{verifier: i.loaded.Load().verifier, until: time.Now().Add(askPause)})
		return
	}
	i.loaded.Store(&loadedVerifier{verifier: provider.Verifier(&oidc.Config{ClientID: i.audience}), until: time.Now().Add(keysLast)})
}

// readKeys fills the key set that a provider's verifiers share, so that keys
// that work are never given up for ones that cannot be read. The library
// fetches them only for a token that it cannot verify.
func readKeys(ctx context.Context, provider *oidc.Provider) error {
	const unsigned = "eyJhbGciOiJSUzI1NiJ9.." // {"alg":"RS256"}, with no claims and no signature
	_, err := provider.Verifier(&oidc.Config{SupportedSigningAlgs: []string{oidc.RS256}}).Verify(ctx, unsigned)
	if keysUnread(err) {
		return err
	}
	return nil
}

// The library gives this error no type. Further on, its errors may quote the token.
func keysUnread(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), "failed to verify signature: fetching keys")
}

func (i *Issuer) verify(ctx context.Context, bearer string) (Caller, error) {
	verifier := i.verifier()
	if verifier == nil {
		return Caller{}, errIssuer
	}
	token, err := verifier.Verify(ctx, bearer)
	if err != nil {
		slog.DebugContext(ctx, "refused an OIDC token", "error", err)
	}
	_, expired := errors.AsType[*oidc.TokenExpiredError](err)
	switch {
	case expired:
		return Caller{}, ErrEnded
	case keysUnread(err):
		return Caller{}, errIssuer
	case err != nil || token.Subject == "":
		return Caller{}, errInvalid
	}
	var claims struct {
		Scope any `json:"scope"`
		Scp   any `json:"scp"`
	}
	if token.Claims(&claims) != nil {
		return Caller{}, errInvalid
	}
	return Caller{Principal: i.principal(token.Subject), Scopes: append(scopesIn(claims.Scope), scopesIn(claims.Scp)...), Expires: token.Expiry}, nil
}

// principal names the issuer too, so that after a change of issuer nobody
// inherits the tasks of a namesake.
func (i *Issuer) principal(subject string) string {
	source := fmt.Sprintf("%s%.6x", oidcPrefix, sha256.Sum256([]byte(i.URL)))
	if name := source + ":" + subject; fitsPrincipal(name) {
		return name
	}
	return fmt.Sprintf("%s#%x", source, sha256.Sum256([]byte(subject)))
}

// scopesIn reads a claim that is a list, or one string with spaces.
func scopesIn(claim any) (scopes []string) {
	switch claim := claim.(type) {
	case string:
		return strings.Fields(claim)
	case []any:
		for _, item := range claim {
			scopes = append(scopes, scopesIn(item)...)
		}
	}
	return scopes
}

// paced spaces out repeats of a request. The library lets callers share one
// that is under way, so they wait at most one pause.
type paced struct {
	last atomic.Pointer[pacedRequest]
}

type pacedRequest struct {
	url string
	at  time.Time
}

func (p *paced) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Response != nil { // a redirect, which must not hide the request that led to it
		return http.DefaultTransport.RoundTrip(request)
	}
	url := request.URL.String()
	if last := p.last.Load(); last != nil && last.url == url {
		time.Sleep(time.Until(last.at.Add(askPause)))
	}
	p.last.Store(&pacedRequest{url, time.Now()})
	return http.DefaultTransport.RoundTrip(request)
}
