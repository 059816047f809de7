package tests

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/receiver"
	"github.com/postrider/postrider/tests/rig"
)

const receivingToken = "a-push-token"

func TestTheGoReceiver(t *testing.T) {
	t.Parallel()
	cluster, api, _ := startPair(t)
	server := httptest.NewUnstartedServer(nil)
	hook := "https://" + server.Listener.Addr().String() + "/hook"

	var mu sync.Mutex
	var seen []string
	failure := errors.New("not now")
	options := receiver.Options{Server: api.URL(), Principal: cluster.Principal, URL: hook, Token: receivingToken, MaxBodyBytes: 4 << 10}
	handler, err := receiver.New(options, func(_ context.Context, event receiver.Event) (err error) {
		mu.Lock()
		defer mu.Unlock()
		what := "artifact"
		switch {
		case event.Number == 2 && failure != nil:
			what, err, failure = "failed", failure, nil
		case event.Ping:
			what = "ping"
		case event.Omitted:
			what = "omitted"
		case event.Task != nil:
			what = "task"
		case event.StatusUpdate != nil:
			what = "status"
		}
		seen = append(seen, fmt.Sprint(event.Number, ":", what))
		return err
	})
	rig.Check(t, err)
	server.Config.Handler, server.TLS = handler, cluster.TLS.Clone()
	server.StartTLS()
	t.Cleanup(server.Close)
	await := func(want string) {
		t.Helper()
		rig.Eventually(t, "the receiver has seen "+want, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(seen) >= len(strings.Fields(want))
		})
		mu.Lock()
		defer mu.Unlock()
		wantEqual(t, "the events", strings.Join(seen, " "), want)
		seen = nil
	}

	config := rig.Object{"id": "mine", "url": hook, "token": receivingToken}
	id := api.Start(rig.Send{Push: config})
	await("1:task 2:failed 2:status 3:artifact 4:status")
	cluster.AwaitAttempt(id, "^4 1 204")
	api.Do(http.MethodPost, "/api/v1/tasks/"+id+"/deliveries/mine/replay", `{"from":3}`)
	await("3:artifact 4:status")
	api.Start(rig.Send{Text: strings.Repeat("large ", 1000), Push: config})
	await("1:omitted 2:status 3:omitted 4:status")
	configJSON := fmt.Sprintf(`{"url":%q,"token":%q}`, hook, receivingToken)
	api.Do(http.MethodPost, "/api/v1/ping", configJSON)
	await("0:ping")
	api.WithHeader("A2A-Version", "").Do(http.MethodPost, "/a2a", `{"jsonrpc":"2.0","id":1,"method":"message/send","params":{
		"message":{"kind":"message","messageId":"old","role":"user","parts":[{"kind":"text","text":"hello"}]},
		"configuration":{"pushNotificationConfig":`+configJSON+`}}}`)
	await("1:task 2:task 4:task")
}

func TestListenWorksWithTheFlagsThatItPrints(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, rig.Without("--callback-allowed-host"), rig.Without("--callback-allowed-network"))
	listen, hook := launchListen(t, cluster.StartAPI(), cluster.Principal)
	flags := strings.Fields(regexp.MustCompile(`(?m)^  --callback.*`).FindString(listen.Log()))
	api := cluster.StartAPI(flags...)
	cluster.StartWorker(flags...)

	api.Start(rig.Send{Text: "\x1b[2J\u202e", Push: rig.Object{"url": hook}})
	rig.Eventually(t, "the task's end is printed", func() bool { return strings.Contains(listen.Log(), "completed") })
	wantEqual(t, "the lines", fmt.Sprint(devCallbacks(listen)), fmt.Sprint(devEchoLog))
	wantEqual(t, "the text is escaped", strings.Contains(listen.Log(), `"\x1b[2J\u202e"`), true)

	other, hook := launchListen(t, api, "bob")
	api.Start(rig.Send{Push: rig.Object{"url": hook}})
	rig.Eventually(t, "the refusal names the principal", func() bool { return strings.Contains(other.Log(), `for principal "bob"`) })
	wantEqual(t, "the exit status", listen.Terminate(), 0)
}

func launchListen(t *testing.T, api *rig.API, principal string, flags ...string) (listen *rig.Process, hook string) {
	listen = rig.Launch(t, rig.Binary(t, "postrider"),
		append([]string{"listen", "--address=127.0.0.1:0", "--server=" + api.URL(), "--principal=" + principal}, flags...))
	rig.Eventually(t, "listen has printed its hint", func() bool { return strings.Contains(listen.Log(), "--callback-allow-http") })
	return listen, regexp.MustCompile(`Push config url +(\S+)`).FindStringSubmatch(listen.Log())[1]
}

// Each of these prints a line of JSON for each event that it accepts.
func TestReceiversThatPrintJSON(t *testing.T) {
	t.Parallel()
	cluster, api, _ := startPair(t, "--callback-allow-http")
	examples := filepath.Join(rig.Root(t), "examples", "receivers")
	example := func(t *testing.T, program, file string, env ...string) (*rig.Process, string) {
		args := []string{filepath.Join(examples, file), api.URL(), cluster.Principal, "0"}
		p := rig.Launch(t, program, args, append(env, "PUSH_TOKEN="+receivingToken)...).AwaitReady()
		return p, p.URL() + "/hook"
	}
	for name, launch := range map[string]func(*testing.T) (*rig.Process, string){
		"listen": func(t *testing.T) (*rig.Process, string) {
			return launchListen(t, api, cluster.Principal, "--json", "--push-token-file="+rig.WriteFile(t, receivingToken+"\r\n"))
		},
		"node": func(t *testing.T) (*rig.Process, string) {
			if _, err := os.Stat(filepath.Join(examples, "node_modules", "standardwebhooks")); err != nil {
				outputIn(t, examples, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund")
			}
			return example(t, "node", "receiver.mjs")
		},
		"python": func(t *testing.T) (*rig.Process, string) {
			// The Go module holds the library for every language.
			module := outputIn(t, examples, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/standard-webhooks/standard-webhooks/libraries")
			return example(t, "python3", "receiver.py", "PYTHONPATH="+filepath.Join(module, "python"), "PYTHONDONTWRITEBYTECODE=1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			process, hook := launch(t)
			checkJSONReceiver(t, cluster, api.Over(t, rig.JSONRPC), process, hook)
		})
	}
}

func outputIn(t *testing.T, dir, program string, args ...string) string {
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = dir, t.Output()
	output, err := command.Output()
	rig.Check(t, err)
	return strings.TrimSpace(string(output))
}

func checkJSONReceiver(t *testing.T, cluster *rig.Cluster, api *rig.Client, process *rig.Process, hook string) {
	printed := func(n int) gjson.Result {
		var lines []string
		rig.Eventually(t, fmt.Sprint(n, " events are printed"), func() bool {
			lines = regexp.MustCompile(`(?m)^\{.*\n`).FindAllString(process.Log(), -1)
			return len(lines) >= n
		})
		return gjson.Parse("[" + strings.Join(lines, ",") + "]")
	}
	id := api.Start(rig.Send{Text: "déjà vu", Push: rig.Object{"url": hook, "token": receivingToken}})
	events := printed(4)
	wantEqual(t, "the task", events.Get("0.event.task.id").String(), id)
	wantEqual(t, "the text", events.Get("2.event.artifactUpdate.artifact.parts.0.text").String(), "déjà vu")

	post := func(seed []byte, principal, token, id string, at time.Time) int {
		const body = `{"statusUpdate":{"taskId":"t","status":{"state":"TASK_STATE_WORKING"}}}`
		signature, err := rig.Signer(t, seed).Sign(rig.EndpointID(principal, strings.TrimSuffix(hook, "/hook")), id, at, []byte(body))
		rig.Check(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, hook, strings.NewReader(body))
		rig.Check(t, err)
		request.Header = http.Header{
			"webhook-id": {id}, "webhook-timestamp": {strconv.FormatInt(at.Unix(), 10)}, "webhook-signature": {signature},
			"X-A2A-Notification-Token": {token},
		}
		response, err := http.DefaultClient.Do(request)
		rig.Check(t, err)
		rig.Check(t, response.Body.Close())
		return response.StatusCode
	}
	seed, principal, now := cluster.Seed, cluster.Principal, time.Now()
	wantEqual(t, "another key", post(rig.NewKey(), principal, receivingToken, "a_5", now), 401)
	wantEqual(t, "another principal", post(seed, "bob", receivingToken, "a_5", now), 401)
	wantEqual(t, "another token", post(seed, principal, "wrong", "a_5", now), 401)
	wantEqual(t, "an old callback", post(seed, principal, receivingToken, "a_5", now.Add(-time.Hour)), 401)
	for _, id := range []string{"a_8", "a_9", "a_9", "a_8", "a_10"} {
		wantEqual(t, id, post(seed, principal, receivingToken, id, now), 204)
	}
	wantEqual(t, "the numbers", printed(7).Get("#.number").Raw, "[1,2,3,4,8,9,10]")
}
