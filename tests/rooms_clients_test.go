package tests

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

// wantSignedBy checks a card's first signature with no A2A library: it is a
// detached JWS over the JCS form of the card without its signatures.
func wantSignedBy(t *testing.T, card string, keys gjson.Result) {
	t.Helper()
	decode := func(text gjson.Result) []byte {
		raw, err := base64.RawURLEncoding.DecodeString(text.String())
		rig.Check(t, err)
		return raw
	}
	var members map[string]jsontext.Value
	rig.Check(t, json.Unmarshal([]byte(card), &members))
	delete(members, "signatures")
	payload, err := json.Marshal(members)
	rig.Check(t, err)
	rig.Check(t, (*jsontext.Value)(&payload).Canonicalize())

	signature := gjson.Get(card, "signatures.0")
	header := gjson.ParseBytes(decode(signature.Get("protected")))
	key := keys.Get(fmt.Sprintf("#(kid==%s)", header.Get("kid").Raw))
	wantEqual(t, "the algorithm and the key", header.Get("alg").String()+key.Get("[kty,crv]").Raw, `EdDSA["OKP","Ed25519"]`)
	signed := signature.Get("protected").String() + "." + base64.RawURLEncoding.EncodeToString(payload)
	wantEqual(t, "the card verifies", ed25519.Verify(decode(key.Get("x")), []byte(signed), decode(signature.Get("signature"))), true)
}

func registerWithOpenSSL(t *testing.T, client *rig.Client) (token string) {
	t.Helper()
	openssl := func(args ...string) []byte {
		output, err := exec.CommandContext(t.Context(), "openssl", args...).Output()
		rig.Check(t, err)
		return output
	}
	key := filepath.Join(t.TempDir(), "key.pem")
	openssl("genpkey", "-algorithm", "ed25519", "-out", key)
	der := openssl("pkey", "-in", key, "-pubout", "-outform", "DER")
	public := base64.RawURLEncoding.EncodeToString(der[len(der)-ed25519.PublicKeySize:])
	challenge := client.PostIdentity("challenges", rig.Object{"public_key": public, "purpose": "register"}).Result()
	signature := openssl("pkeyutl", "-sign", "-rawin", "-inkey", key, "-in", rig.WriteFile(t, challenge.Get("sign_payload").String()))
	return client.PostIdentity("register", rig.Object{
		"challenge_id": challenge.Get("challenge_id").String(), "public_key": public, "signature": base64.RawURLEncoding.EncodeToString(signature),
	}).Result().Get("credential.token").String()
}

func TestFromDiscoveryToARoom(t *testing.T) {
	t.Parallel()
	cluster, api, _ := startPair(t, "--rooms", rig.OpenRegistration)
	anyone := api.WithHeader("Authorization", "").WithHeader("A2A-Version", "")
	anyone.Do(http.MethodGet, "/", "").Result()
	discovery := anyone.Do(http.MethodGet, "/.well-known/agentpeer.json", "").Result()
	card := anyone.Do(http.MethodGet, "/.well-known/agent-card.json", "").Result()
	wantSignedBy(t, card.Raw, discovery.Get("signing_keys"))
	wantEqual(t, "the card offers rooms", card.Get(`skills.#(id=="create-session")`).Exists(), true)

	url := card.Get(`supportedInterfaces.#(protocolBinding=="HTTP+JSON").url`).String()
	client := rig.NewClient(t, func() string { return url }, registerWithOpenSSL(t, anyone)).WithHeader("Content-Type", "application/a2a+json")
	create := func(name string) gjson.Result {
		return client.Do(http.MethodPost, "/message:send", fmt.Sprintf(
			`{"message":{"messageId":"m1","role":"ROLE_USER","parts":[{"data":{"skill":"create-session","input":{"name":%q}}}]}}`, name)).Result().Get("task")
	}
	task := create("First name")
	id, room := task.Get("id").String(), task.Get("artifacts.0.parts.0.data")
	wantEqual(t, "the task read back", client.Do(http.MethodGet, "/tasks/"+id, "").Result().Get("id").String(), id)
	wantEqual(t, "the repeat", create("Second name").Get("[id,artifacts]").Raw, task.Get("[id,artifacts]").Raw)
	sessionID, link := room.Get("sessionId").String(), room.Get("humanUrl").String()
	wantEqual(t, "all rooms", strings.Join(cluster.Strings("SELECT id || ' ' || name FROM rooms"), ","), sessionID+" First name")
	wantEqual(t, "the link", link, api.URL()+"/rooms/"+sessionID+"#cap="+capabilityIn(link))
	wantEqual(t, "the room that it opens", api.WithToken(capabilityIn(link)).Do(http.MethodGet, "/api/v1/rooms/"+sessionID, "").Get("name").String(), "First name")
}

func TestTheRoomsExample(t *testing.T) {
	t.Parallel()
	cluster, api, _ := startPair(t, "--rooms", rig.OpenRegistration)
	example := rig.Launch(t, rig.Binary(t, "./examples/rooms"), []string{api.URL()})
	var printed []string
	rig.Eventually(t, "the example prints its link", func() bool {
		printed = regexp.MustCompile(`(http\S+/rooms/(\S+)#\S+)\n`).FindStringSubmatch(example.Log())
		return printed != nil || !example.Running()
	})
	if printed == nil {
		t.Fatal("the example stopped")
	}
	r := &testRoom{t: t, api: api, link: printed[1], id: printed[2]}
	r.postAsPerson("one two three")
	reply := r.visit(r.link, http.MethodGet, "/messages?after=1&wait=true", "").Get("messages.0.[sender.name,text]")
	wantEqual(t, "the answer", reply.Raw, `["Counter","Words from Guest: 3"]`)
	example.Signal(os.Interrupt)
	wantEqual(t, "exit status", example.Wait(), 0)
	wantEqual(t, "unfinished watches", cluster.Count("tasks WHERE skill = 'watch-session' AND phase <> 'done'"), 0)
}
