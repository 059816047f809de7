package crypto_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/postrider/postrider/crypto"
)

func parse[Key any](t *testing.T, parser func(string) (Key, error), digits string) Key {
	t.Helper()
	key, err := parser(digits)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestEachKeySignsForOneEndpoint(t *testing.T) {
	t.Parallel()
	signer := crypto.NewSigner(parse(t, crypto.ParseSeed, crypto.GenerateHex()), parse(t, crypto.ParseSeed, crypto.GenerateHex()))
	now, body := time.Now(), []byte(`{"task":{}}`)
	header := http.Header{}
	header.Set("webhook-id", "abc_1")
	header.Set("webhook-timestamp", strconv.FormatInt(now.Unix(), 10))
	header.Set("webhook-signature", signer.Sign(crypto.EndpointID("alice", "https://a.test"), "abc_1", now, body))
	for i := range 2 {
		for principal, want := range map[string]bool{"alice": true, "bob": false} {
			verifier, err := standardwebhooks.NewWebhookAsymmetric(crypto.EndpointID(principal, "https://a.test"), signer.PublicKeys()[i:i+1])
			if err != nil {
				t.Fatal(err)
			}
			if err := verifier.Verify(body, header); (err == nil) != want {
				t.Errorf("key %d, %s: %v", i, principal, err)
			}
		}
	}
}

// Receivers and stored rows depend on these values, which were computed with
// Python's hashlib and hmac.
func TestDerivedValuesNeverChange(t *testing.T) {
	t.Parallel()
	digits := strings.Repeat("AB", 32)
	signer := crypto.NewSigner(parse(t, crypto.ParseSeed, digits))
	public := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{0xab}, 32))[ed25519.SeedSize:]
	for _, c := range [][2]string{
		{crypto.EndpointID("alice", "https://a.test"), "ep_da0fc714be726acebadaddb1c8409287"},
		{fmt.Sprintf("%x", signer.CardKeys()[0].Seed()), "5a9b76aeaaec29545ed5eea78b180afc266eaa05e21f2143f97145f405b5e6f0"},
		{crypto.NewKeyRing(parse(t, crypto.ParseSealingKey, digits)).IDs()[0], "b8988592ea7dcb90"},
		{signer.PublicKeys()[0], "whpk_" + base64.StdEncoding.EncodeToString(public)},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestSealedValueOpensOnlyUnchangedAndInPlace(t *testing.T) {
	t.Parallel()
	ring := crypto.NewKeyRing(parse(t, crypto.ParseSealingKey, crypto.GenerateHex()))
	sealed := ring.Seal([]byte("token"), "ab", "c")
	if opened, err := ring.Open(sealed, "ab", "c"); err != nil || string(opened) != "token" {
		t.Fatalf("got %q, %v", opened, err)
	}
	if bytes.Contains(sealed, []byte("token")) || bytes.Equal(sealed, ring.Seal([]byte("token"), "ab", "c")) {
		t.Error("the sealed value shows or repeats")
	}
	for _, binding := range [][]string{nil, {"abc"}, {"a", "bc"}, {"ab", "d"}, {"ab", "c", ""}} {
		if _, err := ring.Open(sealed, binding...); err == nil {
			t.Errorf("opened under %q", binding)
		}
	}
	for i := range sealed {
		altered := bytes.Clone(sealed)
		altered[i] ^= 1
		for _, value := range [][]byte{altered, sealed[:i]} {
			if _, err := ring.Open(value, "ab", "c"); err == nil {
				t.Errorf("opened when changed or cut at byte %d", i)
			}
		}
	}
}

func TestRotation(t *testing.T) {
	t.Parallel()
	old, fresh := parse(t, crypto.ParseSealingKey, crypto.GenerateHex()), parse(t, crypto.ParseSealingKey, crypto.GenerateHex())
	sealed, both := crypto.NewKeyRing(old).Seal([]byte("token")), crypto.NewKeyRing(fresh, old)
	if _, err := both.Open(sealed); err != nil {
		t.Error(err)
	}
	if want := []string{crypto.KeyID(both.Seal(nil)), crypto.KeyID(sealed)}; !slices.Equal(both.IDs(), want) {
		t.Errorf("ids %v, want %v", both.IDs(), want)
	}
	for _, ring := range []*crypto.KeyRing{crypto.NewKeyRing(fresh), crypto.NewKeyRing()} {
		_, err := ring.Open(sealed)
		if missing, ok := errors.AsType[*crypto.MissingKeyError](err); !ok || missing.ID != crypto.KeyID(sealed) {
			t.Errorf("got %v, want the missing key named", err)
		}
	}
}

func TestKeysNeverPrint(t *testing.T) {
	t.Parallel()
	digits := strings.Repeat("7a", 32)
	seed, key := parse(t, crypto.ParseSeed, digits), parse(t, crypto.ParseSealingKey, digits)
	var out strings.Builder
	for _, value := range []any{seed, &key, crypto.NewSigner(seed), crypto.NewKeyRing(key)} {
		for _, wrapped := range []any{value, struct{ hidden any }{value}} {
			for verb := range strings.FieldsSeq("%v %+v %#v %s %q %x %d") {
				fmt.Fprintf(&out, verb, wrapped)
			}
			slog.New(slog.NewTextHandler(&out, nil)).Info("", "key", wrapped)
			slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", wrapped)
		}
	}
	for _, bad := range []string{digits[1:], digits + "7a", digits[1:] + "g"} {
		_, err := crypto.ParseSeed(bad)
		if err == nil {
			t.Errorf("%q parsed", bad)
		}
		fmt.Fprint(&out, err)
	}
	for _, spelling := range []string{"zzzz", "7a7a7a7a7a", "122 122", "122,122", "0x7a, 0x7a", "enp6enp6"} {
		if strings.Contains(out.String(), spelling) {
			t.Errorf("the key was printed as %q", spelling)
		}
	}
}
