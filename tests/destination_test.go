package tests

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// No worker runs here, so a config that is wrongly accepted is never dialled.
func TestBadConfigsAreRefusedAtRegistration(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, "--callback-allowed-host=allowed.example", "--callback-allowed-host=127.0.0.1", rig.Without("--callback-allowed-network"))
	api := cluster.StartAPI()
	id := api.Start(rig.Send{})
	const good = "https://allowed.example/hook"

	onEachBinding(t, api, func(_ *testing.T, client *rig.Client) {
		for _, test := range []struct {
			config rig.Object
			names  string
		}{
			{rig.Object{}, "url"},
			{rig.Object{"url": "ftp://allowed.example/"}, "https"},
			{rig.Object{"url": "http://allowed.example/"}, "https"},
			{rig.Object{"url": "https://user:pw@allowed.example/"}, "user"},
			{rig.Object{"url": "https://other.example/"}, "allow"},
			{rig.Object{"url": "https://allowed.example.evil.test/"}, "allow"},
			{rig.Object{"url": "https://127.0.0.1/"}, "loopback"},
			{rig.Object{"url": good + strings.Repeat("a", 2048)}, "url"},
			{rig.Object{"url": good, "token": "a\r\nX-Extra: 1"}, "token"},
			{rig.Object{"url": good, "token": strings.Repeat("a", 8193)}, "token"},
			{rig.Object{"url": good, "authentication": rig.Object{"scheme": "Bearer\n", "credentials": "c"}}, "scheme"},
			{rig.Object{"url": good, "authentication": rig.Object{"scheme": "Bearer", "credentials": "c\rd"}}, "credentials"},
		} {
			client.CreateConfig(id, test.config).Refused(rig.InvalidParams, test.names)
			client.Call("SendMessage", rig.Send{Push: test.config, ReturnImmediately: true}.Params()).Refused(rig.InvalidParams, test.names)
		}
	})
	wantEqual(t, "tasks", cluster.Count("tasks"), 1)
	wantEqual(t, "configs", cluster.Count("push_configs"), 0)

	api.CreateConfig(id, rig.Object{"url": "https://ALLOWED.example./hook"}).Result()
}

func TestTheWorkerChecksEveryAttempt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ host, workerFlag, reason string }{
		"a name that resolves to loopback": {"localhost", rig.Without("--callback-allowed-network"), "loopback"},
		"a host no longer allowed":         {"127.0.0.1", "--callback-allowed-host=allowed.example", "allow"},
		"an unknown CA":                    {"127.0.0.1", rig.Without("--callback-ca-file"), "tls|certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := rig.New(t, "--callback-allowed-host="+test.host)
			api, receiver := cluster.StartAPI(), cluster.NewReceiver()
			cluster.StartWorker(test.workerFlag)

			id := api.Start(rig.Send{Push: rig.Object{"url": strings.Replace(receiver.URL, "127.0.0.1", test.host, 1)}})

			cluster.AwaitAttempt(id, test.reason)
			wantEqual(t, "callbacks", len(receiver.All()), 0)
			api.AwaitState(id, rig.Completed)
		})
	}
}

func TestPlainHTTPNeedsItsFlag(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(plain.Close)
	cluster, api, _ := startPair(t, "--callback-allow-http")
	send := rig.Send{Push: rig.Object{"url": plain.URL}}

	cluster.StartAPI(rig.Without("--callback-allow-http")).Call("SendMessage", send.Params()).Refused(rig.InvalidParams, "https")

	api.Send(send)
	rig.Eventually(t, "four callbacks arrive over plain HTTP", func() bool { return requests.Load() == 4 })
}
