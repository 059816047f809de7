package identity

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// The test is here, and not on the binaries, because it must make keys old.
func TestOldKeysAreReplacedOnlyByOnesThatWereRead(t *testing.T) {
	t.Parallel()
	encode := base64.RawURLEncoding.EncodeToString
	public, private, _ := ed25519.GenerateKey(nil)
	var keys atomic.Pointer[string] // nil is an outage of the keys alone
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch published := keys.Load(); {
		case r.URL.Path != "/keys":
			_, _ = fmt.Fprintf(w, `{"issuer":"http://%s","jwks_uri":"http://%[1]s/keys","id_token_signing_alg_values_supported":["EdDSA"]}`, r.Host)
		case published == nil:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = fmt.Fprintf(w, `{"keys":[%s]}`, *published)
		}
	}))
	defer server.Close()
	signed := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode(fmt.Appendf(nil, `{"iss":%q,"aud":"a","sub":"s","exp":%d}`, server.URL, time.Now().Unix()+3600))
	token := signed + "." + encode(ed25519.Sign(private, []byte(signed)))

	issuer := NewIssuer(server.URL, "a")
	for _, step := range []struct {
		name string
		keys *string
		want error
	}{
		{"published", new(`{"kty":"OKP","crv":"Ed25519","x":"` + encode(public) + `"}`), nil},
		{"unreadable", nil, nil},
		{"withdrawn", new(""), errInvalid},
	} {
		keys.Store(step.keys)
		issuer.loaded.Store(&loadedVerifier{verifier: issuer.loaded.Load().verifier})
		if _, err := issuer.verify(t.Context(), token); !errors.Is(err, step.want) {
			t.Errorf("with the key %s: got %v, want %v", step.name, err, step.want)
		}
	}
}
