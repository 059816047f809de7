package tests

import (
	"crypto"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

const oidcAudience = "https://postrider.test"

var jwtEncode = base64.RawURLEncoding.EncodeToString

// oidcIssuer publishes one key at a time, behind a redirect.
type oidcIssuer struct {
	*httptest.Server
	key            atomic.Pointer[oidcKey]
	down, keysDown atomic.Bool
	keyReads       atomic.Int32
}

type oidcKey struct {
	id string
	*rsa.PrivateKey
}

func newOIDCKey(t *testing.T) *oidcKey {
	return &oidcKey{rand.Text(), must(rsa.GenerateKey(rand.Reader, 2048))(t)}
}

// newOIDCIssuer is trusted by the processes that the cluster starts from now on.
func newOIDCIssuer(t *testing.T, cluster *rig.Cluster) *oidcIssuer {
	i := &oidcIssuer{}
	i.key.Store(newOIDCKey(t))
	i.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case i.down.Load() || i.keysDown.Load() && r.URL.Path == "/keys":
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":%q,"id_token_signing_alg_values_supported":["RS256","HS256","none"]}`, i.URL, i.URL+"/keys")
		case r.URL.Path == "/keys":
			http.Redirect(w, r, "/keys/current", http.StatusFound)
		default:
			i.keyReads.Add(1)
			key := i.key.Load()
			fmt.Fprintf(w, `{"keys":[{"kty":"RSA","kid":%q,"n":%q,"e":"AQAB"}]}`, key.id, jwtEncode(key.N.Bytes()))
		}
	}))
	i.TLS = cluster.TLS.Clone()
	i.StartTLS()
	t.Cleanup(i.Close)
	cluster.Env = append(cluster.Env, "SSL_CERT_FILE="+cluster.CAFile)
	return i
}

func (i *oidcIssuer) flags() []string {
	return []string{"--oidc-issuer=" + i.URL, "--oidc-audience=" + oidcAudience}
}

// unsigned returns the head and the claims of a good token, but for changes. A nil takes a claim away.
func (i *oidcIssuer) unsigned(t *testing.T, algorithm, keyID string, changes rig.Object) string {
	claims := rig.With(rig.Object{
		"iss": i.URL, "aud": oidcAudience, "sub": "carol", "exp": time.Now().Add(time.Hour).Unix(), "scope": scopeRead + " " + scopeWrite,
	}, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return jwtEncode([]byte(encoded(t, rig.Object{"alg": algorithm, "kid": keyID}))) + "." + jwtEncode([]byte(encoded(t, claims)))
}

func (i *oidcIssuer) signedBy(t *testing.T, key *oidcKey, changes rig.Object) string {
	text := i.unsigned(t, "RS256", key.id, changes)
	hash := sha256.Sum256([]byte(text))
	return text + "." + jwtEncode(must(rsa.SignPKCS1v15(nil, key.PrivateKey, crypto.SHA256, hash[:]))(t))
}

func (i *oidcIssuer) token(t *testing.T, changes rig.Object) string {
	return i.signedBy(t, i.key.Load(), changes)
}

func TestOIDCTokens(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, rig.OpenRegistration)
	issuer := newOIDCIssuer(t, cluster)
	api := cluster.StartAPI(issuer.flags()...)
	run := func(name string, test func(t *testing.T, client *rig.Client)) {
		t.Run(name, func(t *testing.T) { test(t, api.Over(t, rig.HTTPJSON)) })
	}

	run("scopes come from the claims", func(t *testing.T, client *rig.Client) {
		for want, claims := range map[string]rig.Object{
			`["action:read","action:write"]`: {"aud": []string{"another", oidcAudience}},
			`["a","b"]`:                      {"scope": nil, "scp": []string{"a", "b"}},
			`["a","b","c"]`:                  {"scope": "a", "scp": "b  c"},
			`[]`:                             {"scope": 7},
		} {
			wantEqual(t, "scopes", whoAmI(client, issuer.token(t, claims)).Result().Get("scopes").Raw, want)
		}
		id := client.WithToken(issuer.token(t, nil)).Start(rig.Send{})
		reader := client.WithToken(issuer.token(t, rig.Object{"scope": scopeRead}))
		reader.Task(id)
		wantStatus(t, reader.Cancel(id), http.StatusForbidden, scopeWrite)
	})

	run("bad ones are refused", func(t *testing.T, client *rig.Client) {
		key, forger := issuer.key.Load(), newOIDCKey(t)
		forger.id = key.id
		keyed, mac := issuer.unsigned(t, "HS256", key.id, nil), hmac.New(sha256.New, x509.MarshalPKCS1PublicKey(&key.PublicKey))
		mac.Write([]byte(keyed))
		for name, token := range map[string]string{
			"a wrong audience":           issuer.token(t, rig.Object{"aud": "another"}),
			"no audience":                issuer.token(t, rig.Object{"aud": nil}),
			"a wrong issuer":             issuer.token(t, rig.Object{"iss": issuer.URL + "/other"}),
			"expired":                    issuer.token(t, rig.Object{"exp": time.Now().Unix() - 1}),
			"no expiry":                  issuer.token(t, rig.Object{"exp": nil}),
			"not yet good":               issuer.token(t, rig.Object{"nbf": time.Now().Unix() + 600}),
			"no subject":                 issuer.token(t, rig.Object{"sub": nil}),
			"another key":                issuer.signedBy(t, forger, nil),
			"no signature":               issuer.unsigned(t, "none", key.id, nil) + ".",
			"the public key as a secret": keyed + "." + jwtEncode(mac.Sum(nil)),
			"words of an outage":         issuer.unsigned(t, "fetching keys", key.id, nil) + ".AA",
			"no token at all":            "a.b.c",
		} {
			wantEqual(t, name, whoAmI(client, token).Status, http.StatusUnauthorized)
		}
	})

	run("a stream ends with its token", func(t *testing.T, client *rig.Client) {
		id := client.WithToken(issuer.token(t, nil)).Start(rig.Send{})
		token := issuer.token(t, rig.Object{"exp": time.Now().Unix() + 4})
		wantEndedStream(t, client.WithToken(token).Subscribe(id))
		wantDetail(t, whoAmI(client, token), http.StatusUnauthorized, "expired")
	})

	run("no subject is another's principal", func(t *testing.T, client *rig.Client) {
		registered, keyPrincipal := client.NewIdentity()
		carol := client.WithToken(issuer.token(t, nil))
		carolsPrincipal := whoAmI(client, issuer.token(t, nil)).Result().Get("principal").String()
		tasks := []string{client.Start(rig.Send{}), registered.Start(rig.Send{}), carol.Start(rig.Send{})}
		long := strings.Repeat("x", 300)
		for _, subject := range []string{cluster.Principal, keyPrincipal, carolsPrincipal, "Carol", "carol\x00", long + "1", long + "2"} {
			namesake := client.WithToken(issuer.token(t, rig.Object{"sub": subject}))
			for _, id := range tasks {
				namesake.Call("GetTask", rig.Object{"id": id}).Refused(rig.TaskNotFound)
			}
			tasks = append(tasks, namesake.Start(rig.Send{}))
		}

		successor := newOIDCIssuer(t, cluster)
		cluster.StartAPI(successor.flags()...).Over(t, rig.HTTPJSON).WithToken(successor.token(t, nil)).
			Call("GetTask", rig.Object{"id": tasks[2]}).Refused(rig.TaskNotFound)
		for _, name := range []string{carolsPrincipal, keyPrincipal} {
			wantRefusal(t, runTokens(t, cluster, "create", "--principal="+name), "--principal", "must not start with")
			wantRefusal(t, cluster.Launch("api", "--native-principal="+name), "--native-principal", "must not start with")
		}
	})

	run("the card declares them", func(t *testing.T, client *rig.Client) {
		card := client.Do(http.MethodGet, "/.well-known/agent-card.json", "")
		wantEqual(t, "the scheme", card.Get("securitySchemes.oidc.openIdConnectSecurityScheme.openIdConnectUrl").String(), issuer.URL+"/.well-known/openid-configuration")
		for _, path := range []string{"securityRequirements", "skills.0.securityRequirements"} {
			wantEqual(t, path, card.Get(path+".#.schemes.@keys").Raw, `[["aipBearer"],["oidc"]]`)
		}
		wantEqual(t, "the card verifies", verifies(t, api, card.Body), true)
		old := client.WithHeader("A2A-Version", "").Do(http.MethodGet, "/.well-known/agent-card.json", "")
		wantEqual(t, "for 0.3", old.Get("securitySchemes.oidc.type").String(), "openIdConnect")
		wantEqual(t, "that card verifies", verifies(t, api, old.Body), true)
	})

	run("forgeries do not flood the issuer", func(t *testing.T, client *rig.Client) {
		forged := issuer.unsigned(t, "RS256", "unknown", nil) + ".AA"
		began, before := time.Now(), issuer.keyReads.Load()
		for range 3 {
			rig.Concurrently(5, 5, func(int) { wantEqual(t, "a forgery", whoAmI(client, forged).Status, http.StatusUnauthorized) })
		}
		if reads, took := issuer.keyReads.Load()-before, time.Since(began); float64(reads) > took.Seconds()+1 {
			t.Errorf("the keys were read %d times in %s", reads, took)
		}
	})

	run("a rotated key", func(t *testing.T, client *rig.Client) {
		old := issuer.token(t, nil)
		principal := whoAmI(client, old).Result().Get("principal").String()
		issuer.key.Store(newOIDCKey(t))
		fresh := issuer.token(t, nil)
		rig.Eventually(t, "the new key is good", func() bool { return whoAmI(client, fresh).Get("principal").String() == principal })
		awaitRefused(t, client, old)
	})
}

func TestAnOIDCIssuerThatIsDown(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	issuer := newOIDCIssuer(t, cluster)
	issuer.down.Store(true)
	api, token := cluster.StartAPI(issuer.flags()...), issuer.token(t, nil)
	reply := whoAmI(api.Client, token)
	wantDetail(t, reply, http.StatusServiceUnavailable, "issuer")
	wantEqual(t, "Retry-After", reply.Header.Get("Retry-After"), "1")
	whoAmI(api.Client, cluster.Token).Result()

	issuer.down.Store(false)
	rig.Eventually(t, "the token is good", func() bool { return whoAmI(api.Client, token).OK() })
	issuer.keysDown.Store(true)
	wantDetail(t, whoAmI(api.Client, issuer.signedBy(t, newOIDCKey(t), nil)), http.StatusServiceUnavailable, "issuer")
	whoAmI(api.Client, token).Result()
}

func TestBadOIDCSettings(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	wantRefusal(t, cluster.Launch("api", "--oidc-issuer=https://issuer.test"), "--oidc-audience: required")
	for issuer, words := range map[string]string{"": "HTTPS", "http://issuer.test": "HTTPS", "https://user:password@issuer.test": "publishes"} {
		wantRefusal(t, cluster.Launch("api", "--oidc-issuer="+issuer, "--oidc-audience=a"), "--oidc-issuer", words)
	}
}
