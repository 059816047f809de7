package api

import (
	"context"
	stdcrypto "crypto"
	"crypto/ed25519"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/wire"
)

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// newServer has no task service, so an operation on tasks panics.
func newServer(keys int) *Server {
	var seeds []crypto.Seed
	for range keys {
		seeds = append(seeds, must(crypto.ParseSeed(crypto.GenerateHex())))
	}
	guarded := &actions.Skill{ID: "guarded", Scopes: []string{"docs:write"}, Examples: []string{""}, Action: actions.Echo().Action}
	return must(New(Options{
		Skills: must(actions.NewCatalog("", actions.Echo(), guarded)), Signer: crypto.NewSigner(seeds...),
		Auth: &identity.Authenticator{
			StaticToken: "token", Static: identity.Caller{Principal: "p", Scopes: []string{read, write}},
			Rate: identity.NewLimiter(1000, time.Second, "a second"),
		},
		BaseURL: "https://agent.test", Name: "Café & <co>", Version: "1", GRPCAddress: "[::]:9000",
		Limits: wire.Limits{RequestBytes: 4096, Depth: 8},
	}))
}

func fetch(s *Server, path, etag string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequestWithContext(context.Background(), http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer token")
	request.Header.Set("If-None-Match", etag)
	s.ServeHTTP(reply, request)
	return reply
}

// verifiedKeys counts the signatures of a card that a published key verifies.
func verifiedKeys(t *testing.T, s *Server, body []byte) (n int) {
	t.Helper()
	var discovery struct {
		Keys []jwk `json:"signing_keys"`
	}
	var signed struct{ Signatures []a2a.AgentCardSignature }
	if wire.Decode(fetch(s, discoveryPath, "").Body.Bytes(), &discovery) != nil || wire.Decode(body, &signed) != nil {
		t.Fatalf("cannot read the keys or the card: %s", body)
	}
	verifier := a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: a2acrypto.KeyResolverFunc(func(_ context.Context, id string) (stdcrypto.PublicKey, error) {
		key := discovery.Keys[slices.IndexFunc(discovery.Keys, func(key jwk) bool { return key.ID == id })]
		return ed25519.PublicKey(must(base64.RawURLEncoding.DecodeString(key.X))), nil
	})})
	for _, signature := range signed.Signatures {
		if verifier.Verify(t.Context(), body, &signature) == nil {
			n++
		}
	}
	return n
}

func TestEveryKeySignsTheCardAsSentAndAsProtobufReadsIt(t *testing.T) {
	t.Parallel()
	for keys := range 3 {
		s := newServer(keys)
		for _, path := range []string{cardPath, a2aPath + "/extendedAgentCard"} {
			body, parsed := fetch(s, path, "").Body.Bytes(), new(a2apb.AgentCard)
			if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, parsed); err != nil {
				t.Fatal(err)
			}
			sent, reread := verifiedKeys(t, s, body), verifiedKeys(t, s, must(protojson.Marshal(parsed)))
			forged := verifiedKeys(t, s, []byte(strings.Replace(string(body), "agent.test", "other.test", 1)))
			if sent != keys || reread != keys || forged != 0 {
				t.Errorf("%s with %d keys: %d verify as sent, %d as reread, %d when changed", path, keys, sent, reread, forged)
			}
			if regexp.MustCompile(`""|\[\]|\{\}|null`).Match(body) {
				t.Errorf("%s holds an empty value: %s", path, body)
			}
		}
	}
}

func TestCardContents(t *testing.T) {
	t.Parallel()
	s := newServer(1)
	public, extended := fetch(s, cardPath, ""), fetch(s, a2aPath+"/extendedAgentCard", "").Body.String()
	for _, want := range []string{`"url":"agent.test:9000"`, `"id":"guarded"`, `["action:write","docs:write"]`, `"preferredTransport":"JSONRPC"`} {
		if !strings.Contains(public.Body.String(), want) {
			t.Errorf("the card lacks %s: %s", want, public.Body)
		}
	}
	if strings.Contains(extended, "guarded") || !strings.Contains(extended, `"id":"echo"`) {
		t.Errorf("the extended card must offer echo alone: %s", extended)
	}
	if same, other := fetch(s, cardPath, public.Header().Get("ETag")), fetch(s, cardPath, `"old"`); same.Code != http.StatusNotModified || other.Code != http.StatusOK {
		t.Errorf("got %d for the current ETag and %d for another", same.Code, other.Code)
	}
}
