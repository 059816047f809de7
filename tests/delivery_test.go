package tests

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestAThousandTasksAreDeliveredInOrder(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	cluster.StartWorker()

	wantDelivered(t, receiver, 0, startTasks(api, receiver, 1000)...)
	wantEqual(t, "distinct webhook ids", len(receiver.All().Firsts()), 4000)
}

func TestCallbackHeaders(t *testing.T) {
	t.Parallel()
	_, api, receiver := startPair(t)

	for name, test := range map[string]struct {
		config               rig.Object
		token, authorization []string
	}{
		"no secrets": {config: receiver.Config()},
		"bearer":     {receiver.ConfigWith("t0ken", "cred"), []string{"t0ken"}, []string{"Bearer cred"}},
		"another scheme": {
			config:        rig.With(receiver.Config(), rig.Object{"authentication": rig.Object{"scheme": "ApiKey", "credentials": "a=b, c"}}),
			authorization: []string{"ApiKey a=b, c"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			id := api.Over(t, rig.JSONRPC).Start(rig.Send{Push: test.config})
			wantDelivered(t, receiver, 0, id)
			prefix := strings.TrimSuffix(receiver.Of(id)[0].ID, "_1")
			for _, callback := range receiver.Of(id) {
				for header, want := range map[string][]string{
					"Content-Type":             {"application/a2a+json"},
					"Webhook-Id":               {fmt.Sprintf("%s_%d", prefix, callback.Sequence)},
					"Postrider-Attempt":        {"1"},
					"X-A2A-Notification-Token": test.token,
					"A2A-Notification-Token":   test.token,
					"Authorization":            test.authorization,
				} {
					wantEqual(t, header, fmt.Sprintf("%q", callback.Header.Values(header)), fmt.Sprintf("%q", want))
				}
				if strings.Contains(callback.ID, ".") || callback.Fence < 1 {
					t.Errorf("want an id without a dot and a fence, got %v", callback.Header)
				}
			}
		})
	}
}

func TestEveryKeySignsAndIsPublished(t *testing.T) {
	t.Parallel()
	first, second := rig.NewKey(), rig.NewKey()
	_, api, receiver := startPair(t, rig.Without("--callback-signing-seed-file"),
		"--callback-signing-seed-hex="+hex.EncodeToString(first), "--callback-signing-seed-hex="+hex.EncodeToString(second))

	keys := api.WithHeader("Authorization", "").Do(http.MethodGet, "/.well-known/webhook-keys.json", "").Result().Get("keys").Array()
	wantEqual(t, "published keys", fmt.Sprint(keys), fmt.Sprint([]string{rig.Signer(t, first).PublicKey(), rig.Signer(t, second).PublicKey()}))
	for _, key := range keys {
		receiver.Trust(key.String())
		wantDelivered(t, receiver, 0, api.Start(rig.Send{Push: receiver.Config()}))
	}
	for _, callback := range receiver.All() {
		if signature := callback.Header.Get("webhook-signature"); !regexp.MustCompile(`^v2a,\S+ v2a,\S+$`).MatchString(signature) {
			t.Errorf("want two signatures, got %q", signature)
		}
	}
}

func TestALateConfigStartsWithASnapshot(t *testing.T) {
	t.Parallel()
	_, api, receiver := startPair(t)
	id := api.Send(rig.Send{Text: "already done"}).Get("id").String()

	api.CreateConfig(id, receiver.Config()).Result()

	callbacks := receiver.AwaitEnd(id)
	wantEqual(t, "callbacks", fmt.Sprint(callbacks.Kinds()), "[task]")
	wantEqual(t, "the snapshot's number", callbacks[0].Sequence, 4)
	wantEqual(t, "its artifact", callbacks[0].Get("task.artifacts.0.parts.0.text").String(), "already done")
}

// Adding a config while the action runs makes the sender catch up with the log
// just as the log grows. Nothing nudges it afterwards.
func TestAConfigThatRacesWithTheActionMissesNothing(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	cluster.StartWorker()

	ids := make([]string, 300)
	rig.Concurrently(len(ids), 4, func(i int) {
		ids[i] = api.Start(rig.Send{})
		api.CreateConfig(ids[i], receiver.Config()).Result()
	})
	for _, id := range ids {
		callbacks := receiver.AwaitEnd(id)
		wantEqual(t, "the first callback", callbacks[0].Kind, "task")
		for i, callback := range callbacks {
			if callback.Sequence != 4-(len(callbacks)-1-i) {
				t.Fatalf("want a snapshot and then each event up to 4, got %v", callbacks)
			}
		}
	}
}
