package tests

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// spellings returns the ways in which a secret could stand in a text. Each comes
// in hex as well, which is how a dump shows a bytea column.
func spellings(secret string) []string {
	forms := []string{secret, url.QueryEscape(secret), hex.EncodeToString([]byte(secret))}
	for offset := range 3 { // Base64 depends on where the secret starts in the whole.
		aligned := []byte(secret[offset:])
		aligned = aligned[:len(aligned)/3*3]
		forms = append(forms, base64.StdEncoding.EncodeToString(aligned), base64.URLEncoding.EncodeToString(aligned))
	}
	for _, form := range slices.Clone(forms) {
		forms = append(forms, hex.EncodeToString([]byte(form)))
	}
	return forms
}

func reveals(text, secret string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(spellings(secret), func(form string) bool { return strings.Contains(text, strings.ToLower(form)) })
}

func TestSecretsReachOnlyTheReceiver(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t, "--log-level=debug")
	token, credentials, public := "t/"+rand.Text(), "c+"+rand.Text(), rand.Text()
	config := rig.With(receiver.ConfigWith(token, credentials), rig.Object{"id": "inline"})
	receiver.Answer(func(w http.ResponseWriter, request *http.Request, callback rig.Callback) {
		if callback.Sequence == 1 && callback.Attempt == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
		authorization := request.Header.Get("Authorization")
		fmt.Fprintln(w, "an error page", request.Header, url.QueryEscape(authorization), base64.StdEncoding.EncodeToString([]byte(authorization)))
	})

	const id = "task"
	var replies strings.Builder
	onEachBinding(t, api, func(_ *testing.T, client *rig.Client) {
		for _, reply := range []rig.Reply{
			client.Call("SendMessage", rig.Send{MessageID: id, TaskID: id, Text: public, Push: config}.Params()),
			client.CreateConfig(id, rig.With(config, rig.Object{"id": "later"})),
			client.CreateConfig(id, rig.With(config, rig.Object{"url": receiver.URL + "/conflict"})),
			client.CreateConfig(id, rig.With(config, rig.Object{"token": token + "\n"})),
			client.CreateConfig(id, rig.With(config, rig.Object{"authentication": credentials})),
			client.CreateConfig(id, rig.Object{"url": "https://user:" + url.QueryEscape(credentials) + "@127.0.0.1/"}),
			client.Call("GetTaskPushNotificationConfig", rig.Object{"taskId": id, "id": "inline"}),
			client.Call("ListTaskPushNotificationConfigs", rig.Object{"taskId": id}),
			client.Call("GetTask", rig.Object{"id": id}),
		} {
			replies.WriteString(reply.Body)
		}
	})
	for _, callback := range receiver.Await(id, 6) {
		wantEqual(t, "the token sent", callback.Header.Get("X-A2A-Notification-Token"), token)
		wantEqual(t, "the credentials sent", callback.Header.Get("Authorization"), "Bearer "+credentials)
		replies.WriteString(callback.Body)
	}
	rig.Eventually(t, "each attempt is in the log", func() bool { return len(cluster.Attempts(id)) == 6 })

	dump := dumpDatabase(t, cluster)
	if !reveals(dump, public) || !reveals(dump, "an error page") {
		t.Fatal("the search misses the message or the receiver's reply in the dump, so it would miss a secret")
	}
	for place, text := range map[string]string{"the dump": dump, "the logs": cluster.Logs(), "replies and events": replies.String()} {
		for name, secret := range map[string]string{
			"push token": token, "credentials": credentials, "bearer token": cluster.Token,
			"seed": string(cluster.Seed), "encryption key": string(cluster.EncryptionKey),
		} {
			if reveals(text, secret) {
				t.Errorf("the %s can be read in %s", name, place)
			}
		}
	}
}

func dumpDatabase(t *testing.T, cluster *rig.Cluster) string {
	t.Helper()
	var complaint strings.Builder
	cmd := exec.CommandContext(t.Context(), "pg_dump", "--dbname", cluster.DatabaseURL)
	cmd.Stderr = &complaint
	dump, err := cmd.Output()
	if err != nil {
		t.Fatalf("pg_dump, of Postgres's client programs, must be on the PATH: %v\n%s", err, &complaint)
	}
	return string(dump)
}

func TestASealedValueOpensOnlyInItsOwnRow(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	alice, bob := cluster.StartAPI(), cluster.StartAPIAs("service:bob")
	hers, elsewhere := cluster.NewReceiver(), cluster.NewReceiver()
	config := rig.With(hers.ConfigWith("token", "credentials"), rig.Object{"id": "config"})

	// Each of these differs from the original's row in one of the four things that are bound.
	alice.Start(rig.Send{TaskID: "original", Push: config})
	bob.Start(rig.Send{TaskID: "original", Push: config})
	alice.Start(rig.Send{TaskID: "other task", Push: config})
	alice.CreateConfig("original", rig.With(config, rig.Object{"id": "other config"})).Result()
	wantEqual(t, "rows given a copy", cluster.Exec(`
		UPDATE push_configs SET sealed = (
			SELECT c.sealed FROM push_configs c JOIN tasks t ON t.key = c.task
			WHERE t.principal = $1 AND t.id = 'original' AND c.id = 'config')`, cluster.Principal), 4)
	alice.Start(rig.Send{TaskID: "other URL", Push: config})
	cluster.Exec("UPDATE push_configs SET url = $1 WHERE task = (SELECT key FROM tasks WHERE id = 'other URL')", elsewhere.URL+"/hook")

	cluster.StartWorker()

	rig.Eventually(t, "four configs have failed to open", func() bool {
		return cluster.Count("(SELECT DISTINCT task, config_id FROM attempts WHERE status = 0 AND cause ~* 'open|seal') failed") == 4
	})
	wantDelivered(t, hers, 0, "original")
	wantEqual(t, "callbacks, the original's included", len(hers.All())+len(elsewhere.All()), 4)
}
