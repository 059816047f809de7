package tests

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func whoAmI(client *rig.Client, token string) rig.Reply {
	return client.WithToken(token).Do(http.MethodGet, "/api/v1/me", "")
}

func awaitRefused(t *testing.T, client *rig.Client, token string) {
	t.Helper()
	rig.Eventually(t, "the token is refused", func() bool { return whoAmI(client, token).Status == http.StatusUnauthorized })
}

func TestChallenges(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, rig.OpenRegistration, "--registration-rate=10000")
	first, second := cluster.StartAPI(), cluster.StartAPI()
	run := func(name string, credentials int, test func(t *testing.T, a, b *rig.Client, key rig.Key)) {
		t.Run(name, func(t *testing.T) {
			key := rig.NewIdentityKey()
			test(t, first.Over(t, rig.HTTPJSON), second.Over(t, rig.HTTPJSON), key)
			wantEqual(t, "credentials of the key", cluster.Count("credentials WHERE principal = $1", "key:"+key.Public), credentials)
		})
	}

	run("one is good once, on any replica", 1, func(t *testing.T, a, b *rig.Client, key rig.Key) {
		proof := a.Prove(key, "register")
		reply := b.PostIdentity("register", proof)
		wantEqual(t, "caching", reply.Header.Get("Cache-Control"), "no-store")
		wantEqual(t, "the caller", whoAmI(a, reply.Result().Get("credential.token").String()).Result().Get("[principal,scopes]").Raw,
			`["key:`+key.Public+`",["action:read","action:write"]]`)
		wantDetail(t, a.PostIdentity("register", proof), http.StatusUnauthorized, "used")
	})

	run("of 20 that race, one succeeds", 1, func(t *testing.T, a, b *rig.Client, key rig.Key) {
		proof := a.Prove(key, "register")
		var created atomic.Int32
		rig.Concurrently(20, 20, func(i int) {
			if reply := []*rig.Client{a, b}[i%2].PostIdentity("register", proof); reply.OK() {
				created.Add(1)
			} else {
				wantDetail(t, reply, http.StatusUnauthorized, "used")
			}
		})
		wantEqual(t, "registrations", created.Load(), 1)
	})

	run("one lives a minute", 0, func(t *testing.T, a, _ *rig.Client, key rig.Key) {
		began := cluster.Strings("SELECT now()::text")[0]
		proof := a.Prove(key, "register")
		wantEqual(t, "challenges with that life", cluster.Exec(`
			UPDATE challenges SET expires_at = expires_at - interval '60 s'
			WHERE id = $1 AND expires_at - interval '60 s' BETWEEN $2::text::timestamptz AND now()`, proof["challenge_id"], began), 1)
		wantDetail(t, a.PostIdentity("register", proof), http.StatusUnauthorized, "expired")
		a.Prove(key, "register")
		wantEqual(t, "rows of it after the next", cluster.Count("challenges WHERE id = $1", proof["challenge_id"]), 0)
	})

	run("a wrong signature is refused, and does not use it up", 1, func(t *testing.T, a, _ *rig.Client, key rig.Key) {
		challenge := a.PostIdentity("challenges", rig.Object{"public_key": key.Public, "purpose": "register"}).Result()
		payload, other := challenge.Get("sign_payload").String(), rig.NewIdentityKey()
		answer := func(public, signature string) rig.Reply {
			return a.PostIdentity("register", rig.Object{"challenge_id": challenge.Get("challenge_id").String(), "public_key": public, "signature": signature})
		}
		wantDetail(t, answer(key.Public, other.Sign(payload)), http.StatusUnauthorized, "signature")
		wantDetail(t, answer(key.Public, key.Sign(payload+"\n")), http.StatusUnauthorized, "signature")
		wantDetail(t, answer(key.Public, key.Sign(payload)[:80]), http.StatusBadRequest, "signature")
		wantDetail(t, answer(other.Public, other.Sign(payload)), http.StatusUnauthorized, "signature")
		wantDetail(t, answer(other.Public, other.Sign(strings.Replace(payload, key.Public, other.Public, 1))), http.StatusUnauthorized, "another key")
		answer(key.Public, key.Sign(payload)).Result()
	})

	run("one is bound to its purpose and service", 0, func(t *testing.T, a, _ *rig.Client, key rig.Key) {
		wantDetail(t, a.PostIdentity("register", a.Prove(key, "revoke")), http.StatusUnauthorized, "to register")
		wantDetail(t, a.PostIdentity("revoke", a.Prove(key, "register")), http.StatusUnauthorized, "to revoke")
		elsewhere := cluster.StartAPI("--service-id=elsewhere").Over(t, rig.HTTPJSON)
		wantDetail(t, a.PostIdentity("register", elsewhere.Prove(key, "register")), http.StatusUnauthorized, "signature")
	})

	run("weak keys are refused", 0, func(t *testing.T, a, _ *rig.Client, _ rig.Key) {
		for name, point := range map[string]string{
			"order 1":                "01" + strings.Repeat("00", 31),
			"order 2":                "ec" + strings.Repeat("ff", 30) + "7f",
			"order 4":                strings.Repeat("00", 32),
			"order 8":                "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
			"order 1, spelled p + 1": "ee" + strings.Repeat("ff", 30) + "7f",
			"off the curve":          "02" + strings.Repeat("00", 31),
		} {
			t.Log(name)
			weak := base64.RawURLEncoding.EncodeToString(must(hex.DecodeString(point))(t))
			wantDetail(t, a.PostIdentity("challenges", rig.Object{"public_key": weak, "purpose": "register"}), http.StatusBadRequest, "weak")
			wantDetail(t, a.PostIdentity("register", rig.Object{"public_key": weak}), http.StatusBadRequest, "weak")
		}
	})

	run("bad input names its field", 0, func(t *testing.T, a, _ *rig.Client, key rig.Key) {
		wantDetail(t, a.PostIdentity("challenges", rig.Object{"public_key": key.Public[1:], "purpose": "register"}), http.StatusBadRequest, "public_key")
		wantDetail(t, a.PostIdentity("challenges", rig.Object{"public_key": 7}), http.StatusBadRequest, "public_key")
		wantDetail(t, a.PostIdentity("challenges", rig.Object{"public_key": key.Public}), http.StatusBadRequest, "purpose")
		wantDetail(t, a.PostIdentity("register", rig.With(a.Prove(key, "register"), rig.Object{"challenge_id": "\x00"})), http.StatusBadRequest, "challenge_id")
		wantDetail(t, a.PostIdentity("challenges", rig.Object{"public_key": strings.Repeat("A", 5000)}), http.StatusRequestEntityTooLarge, "4096")
	})

	run("the holder gets new credentials, and revokes them", 3, func(t *testing.T, a, b *rig.Client, key rig.Key) {
		revoke := func(key rig.Key, id string) rig.Reply {
			return a.PostIdentity("revoke", rig.With(a.Prove(key, "revoke"), rig.Object{"credential_id": id}))
		}
		old, neighbour := a.Register(key), a.Register(rig.NewIdentityKey())
		id := b.WithToken(old.Token).Start(rig.Send{})
		renewed, spare := b.Register(key), b.Register(key)

		wantDetail(t, revoke(key, neighbour.ID), http.StatusNotFound, "no such credential")
		wantDetail(t, revoke(key, "\x00"), http.StatusNotFound, "no such credential")
		wantEqual(t, "revoked by id", revoke(key, old.ID).Result().Get("revoked").Int(), 1)
		awaitRefused(t, b, old.Token)
		b.WithToken(renewed.Token).Task(id)

		wantEqual(t, "revoked without an id", revoke(key, "").Result().Get("revoked").Int(), 2)
		awaitRefused(t, b, renewed.Token)
		awaitRefused(t, b, spare.Token)
		whoAmI(b, neighbour.Token).Result()
	})

	run("a key has at most 100 credentials", 100, func(t *testing.T, a, _ *rig.Client, key rig.Key) {
		rig.Concurrently(98, 4, func(int) { a.Register(key) })
		proofs := make([]rig.Object, 16)
		rig.Concurrently(16, 16, func(i int) { proofs[i] = a.Prove(key, "register") })
		rig.Concurrently(16, 16, func(i int) { a.PostIdentity("register", proofs[i]) })
		wantDetail(t, a.PostIdentity("register", a.Prove(key, "register")), http.StatusConflict, "revoke some")
	})
}

func TestTheRateOfRegistrationByAddress(t *testing.T) {
	t.Parallel()
	// One a minute, so that a slow machine earns no second one.
	cluster := rig.New(t, rig.OpenRegistration, "--registration-rate=1")
	body := rig.Object{"public_key": rig.NewIdentityKey().Public, "purpose": "register"}
	statuses := func(api *rig.API, forwarded ...string) (got []int) {
		for _, header := range forwarded {
			got = append(got, api.WithHeader("X-Forwarded-For", header).PostIdentity("challenges", body).Status)
		}
		return got
	}

	direct := cluster.StartAPI("--trusted-proxy=10.0.0.0/8")
	wantEqual(t, "not from the proxy", fmt.Sprint(statuses(direct, "192.0.2.1", "192.0.2.2", "")), "[201 429 429]")
	for _, route := range []string{"register", "revoke"} {
		reply := direct.PostIdentity(route, body)
		wantDetail(t, reply, http.StatusTooManyRequests, "for each address")
		wantEqual(t, "Retry-After", reply.Header.Get("Retry-After"), "60")
	}
	wantEqual(t, "with no proxy", fmt.Sprint(statuses(cluster.StartAPI(), "192.0.2.1", "192.0.2.2")), "[201 429]")

	proxied := cluster.StartAPI("--trusted-proxy=127.0.0.1/32", "--trusted-proxy=10.0.0.0/8")
	wantEqual(t, "two clients", fmt.Sprint(statuses(proxied, "192.0.2.1", "192.0.2.2", "192.0.2.1", "::ffff:192.0.2.1")), "[201 201 429 429]")
	wantEqual(t, "what a client put before its own address", fmt.Sprint(statuses(proxied, "192.0.2.3, 192.0.2.1", "192.0.2.3, 192.0.2.1, 10.0.0.1")), "[429 429]")
	wantEqual(t, "IPv6 by /64", fmt.Sprint(statuses(proxied, "2001:db8::1", "2001:db8::2", "2001:db8:0:1::1")), "[201 429 201]")
	wantEqual(t, "no address", fmt.Sprint(statuses(proxied, "unknown", "other")), "[201 429]")
}

func TestSelfRegisteredIdentitiesUseOnlyPublicSkills(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, withSkills(t, `skills:
  - {id: open, go: script, public: true}
  - {id: closed, go: script}
  - {id: scoped, go: script, public: true, scopes: ["docs:write"]}`)).WithAgent()
	api := cluster.StartAPI(rig.OpenRegistration)
	credential := api.Register(rig.NewIdentityKey())

	onEachBinding(t, api, func(t *testing.T, operator *rig.Client) {
		client := operator.WithToken(credential.Token)
		client.Start(rig.Send{Skill: "open"})
		client.Start(rig.Send{Skill: rig.Health})
		wantStatus(t, client.Call("SendMessage", rig.Send{Skill: "closed"}.Params()), http.StatusForbidden, "self-registered")
		wantStatus(t, client.Call("SendMessage", rig.Send{Skill: "scoped"}.Params()), http.StatusForbidden, "docs:write")
		wantEqual(t, "the skills offered", client.Call("GetExtendedAgentCard", rig.Object{}).Result().Get("skills.#.id").Raw, `["`+rig.Health+`","open"]`)
		operator.WithToken(cluster.IssueToken("service:bob").Token).Start(rig.Send{Skill: "closed"})
	})

	shut := cluster.StartAPI()
	wantDetail(t, shut.PostIdentity("challenges", rig.Object{}), http.StatusNotFound, "ask its operator")
	wantEqual(t, "its token where registration is off", whoAmI(shut.Client, credential.Token).Status, http.StatusUnauthorized)
}
