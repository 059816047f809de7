package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"

	"github.com/postrider/postrider/tests/rig"
)

const cardPath = "/.well-known/agent-card.json"

// withSkills is the flag for a skills file with this text.
func withSkills(t *testing.T, text string) string {
	t.Helper()
	return "--actions=" + rig.WriteFile(t, text)
}

// verifies reports whether the official SDK accepts a signature of the card, by the api's keys.
func verifies(t *testing.T, api *rig.API, card string) bool {
	t.Helper()
	var parsed a2a.AgentCard
	rig.Check(t, json.Unmarshal([]byte(card), &parsed))
	keys := a2acrypto.NewJWKSKeyResolver(nil, []string{api.URL() + "/.well-known/jwks.json"})
	verifier := a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: keys})
	return slices.ContainsFunc(parsed.Signatures, func(signature a2a.AgentCardSignature) bool {
		return verifier.Verify(t.Context(), []byte(card), &signature) == nil
	})
}

func TestTheCardAndItsSkills(t *testing.T) {
	t.Parallel()
	// Saved as an editor on Windows would.
	skills := "\ufeff" + strings.ReplaceAll(`skills:
  - id: résumé
    description: Reads <CVs> & cover letters
    go: script
    input_modes: [text/plain]
    output_modes: [application/json]
  - {id: payroll, description: Pays people, go: script, scopes: ["pay:write"]}
`, "\n", "\r\n")
	cluster := rig.New(t, "--name=Café & Co", withSkills(t, skills)).WithAgent()
	api := cluster.StartAPI()
	public := api.WithHeader("Authorization", "")

	t.Run("it is signed, and holds no empty value", func(t *testing.T) {
		for _, card := range []string{
			public.Do(http.MethodGet, cardPath, "").Body,
			public.WithHeader("A2A-Version", "").Do(http.MethodGet, cardPath, "").Body,
			api.Call("GetExtendedAgentCard", rig.Object{}).Result().Raw,
		} {
			wantEqual(t, "verifies", verifies(t, api, card), true)
			wantEqual(t, "verifies once changed", verifies(t, api, strings.Replace(card, "Café", "Cafe", 1)), false)
			wantEqual(t, "an empty value", regexp.MustCompile(`""|\[\]|\{\}|null`).FindString(card), "")
		}
		wantEqual(t, "the keys in discovery", public.Do(http.MethodGet, "/.well-known/agentpeer.json", "").Get("signing_keys").Raw,
			public.Do(http.MethodGet, "/.well-known/jwks.json", "").Get("keys").Raw)
	})

	t.Run("its URLs and ETag come from the settings alone", func(t *testing.T) {
		card := public.Do(http.MethodGet, cardPath, "")
		wantEqual(t, "may be cached", strings.Contains(card.Header.Get("Cache-Control"), "max-age="), true)

		// A second replica that shares the first one's public address, but is asked at its own.
		second := cluster.StartAPI("--public-base-url=" + api.URL())
		address := regexp.MustCompile(` bind=(127\.0\.0\.1:\d+)`).FindStringSubmatch(second.Log())[1]
		direct := rig.NewClient(t, func() string { return "http://" + address }, "")
		wantEqual(t, "its card", direct.Do(http.MethodGet, cardPath, "").Body, card.Body)
		wantEqual(t, "revalidated there",
			direct.WithHeader("If-None-Match", card.Header.Get("ETag")).Do(http.MethodGet, cardPath, "").Status, http.StatusNotModified)
	})

	payer := cluster.StartAPI("--native-principal-scope=action:read", "--native-principal-scope=action:write", "--native-principal-scope=pay:write")
	onEachBinding(t, api, func(t *testing.T, client *rig.Client) {
		offered := func(client *rig.Client) string {
			return fmt.Sprint(client.Call("GetExtendedAgentCard", rig.Object{}).Result().Get("skills.#.id").Array())
		}
		wantEqual(t, "skills without the scope", offered(client), "["+rig.Health+" résumé]")
		wantEqual(t, "skills with the scope", offered(payer.Over(t, client.Binding())), "["+rig.Health+" résumé payroll]")
		wantStatus(t, client.Call("SendMessage", rig.Send{Skill: "payroll"}.Params()), http.StatusForbidden, "pay:write")
		wantEqual(t, "without a token", client.WithToken("wrong").Call("GetExtendedAgentCard", rig.Object{}).Status, http.StatusUnauthorized)

		send := func(mediaType string, accepted ...string) rig.Reply {
			message := rig.Send{Skill: "résumé", Parts: []rig.Object{{"text": "put done", "mediaType": mediaType}}}
			return client.Call("SendMessage", configured(message, rig.Object{"returnImmediately": true, "acceptedOutputModes": accepted}))
		}
		send("image/png").Refused(rig.ContentTypeNotSupported, "image/png", "text/plain")
		send("text/plain", "audio/wav").Refused(rig.ContentTypeNotSupported, "acceptedOutputModes", "application/json")
		send("text/plain; charset=utf-8", "audio/wav", "application/*").Result()
	})
	wantEqual(t, "tasks", cluster.Count("tasks"), len(rig.Bindings))

	withoutParams := api.Do(http.MethodPost, "/a2a/v1", `{"jsonrpc":"2.0","id":1,"method":"GetExtendedAgentCard"}`)
	wantEqual(t, "a call without params", withoutParams.Get("result.name").String(), "Café & Co")
}
