package tests

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/tests/rig"
)

func TestTheRequestToAService(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	cluster.Env = []string{"SERVICE_TOKEN=from-the-environment"}
	s := newServiceSceneWith(t, `skills:
  - id: once
    http:
      url: %q
      headers:
        Authorization: {env: SERVICE_TOKEN, prefix: "Bearer "}
        X-Api-Key: {file: `+rig.WriteFile(t, "\ufefffrom-a-file\r\n")+`}
        X-Team: docs
`, cluster)
	s.service.Start()

	const input = `{"z":1.10,"a":9007199254740993}`
	task := &serviceTask{serviceScene: s, t: t, client: s.api.Client, text: "hello"}
	id := s.api.Start(rig.Send{Skill: "once", TaskID: "chosen", ContextID: "shared", Input: jsontext.Value(input), Push: s.receiver.ConfigWith("push-token", "push-secret")})
	call := task.call(1)
	for name, want := range map[string]string{"Authorization": "Bearer from-the-environment", "X-Api-Key": "from-a-file", "X-Team": "docs"} {
		wantEqual(t, name, call.header.Get(name), want)
	}
	wantEqual(t, "the body", call.Get("[skill,principal,attempt,input,history,reportUrl]").Raw,
		fmt.Sprintf(`["once",%q,1,%s,[],"%s/api/v1/reports"]`, cluster.Principal, input, s.api.URL()))
	for _, theirs := range []string{"chosen", "shared", "push-token", "push-secret", cluster.Token} {
		wantEqual(t, "the service sees "+theirs, strings.Contains(fmt.Sprint(call.Raw, call.header), theirs), false)
	}
	call.open(oneReply).succeed("ok")
	s.api.AwaitState(id, rig.Completed)
	for _, secret := range []string{"from-the-environment", "from-a-file", call.Get("reportToken").String()} {
		wantEqual(t, "the logs or the database hold "+secret, reveals(cluster.Logs()+dumpDatabase(t, cluster), secret), false)
	}
}

func TestOnlyAWorkerNeedsTheHeadersOfAService(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, "--actions="+rig.WriteFile(t, "skills:\n  - id: a\n    http:\n      url: http://127.0.0.1:9000\n      headers: {X-Key: {env: NOT_SET_ANYWHERE}}\n"))
	cluster.StartAPI()
	wantRefusal(t, cluster.Launch("worker"), "line 5", "X-Key", "NOT_SET_ANYWHERE is not set")
}

func TestAMistakeInTheSkillsFileStopsTheStart(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, "--actions="+rig.WriteFile(t, "\ufeff\r\nskills:\r\n  - id: a\r\n    go: echo\r\n    timeout: 10\r\n    idempotant: true\r\n"))
	for _, command := range serverCommands {
		wantRefusal(t, cluster.Launch(command), "line 5: timeout", "such as 30s", "line 6: idempotant", "idempotent")
	}
}

func TestARequestThatNeverConnectedIsRetried(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	var up atomic.Bool
	var starts atomic.Int32
	service := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "start ", starts.Add(1)) }))
	// Failing each handshake keeps the port, which a closed listener could lose to another test.
	service.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if !up.Load() {
			return nil, net.ErrClosed
		}
		return cluster.TLS, nil
	}}
	service.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	service.StartTLS()
	t.Cleanup(service.Close)
	file := "--actions=" + rig.WriteFile(t, fmt.Sprintf(serviceSkills, service.URL))
	s := &serviceScene{cluster: cluster, api: cluster.StartAPI(file), worker: cluster.StartWorker(file), receiver: cluster.NewReceiver()}

	patient, brief := s.start(t, "once"), s.start(t, "brief")
	wantFailure(t, brief.wantLog("task working failed"), "could not be reached")
	rig.Eventually(t, "the task was tried twice", func() bool { return cluster.Count("tasks WHERE id = $1 AND attempt > 1", patient.id) == 1 })
	up.Store(true)
	wantArtifactTexts(t, patient.wantLog("task working artifact completed"), `["start 1"]`)
}

func TestAWorkerLeavesASkillThatItLacks(t *testing.T) {
	t.Parallel()
	const before, after = "skills:\n  - {id: echo, go: echo}\n", "  - {id: added, go: echo}\n"
	cluster := rig.New(t, "--actions="+rig.WriteFile(t, before+after))
	api := cluster.StartAPI()
	cluster.StartWorker("--actions=" + rig.WriteFile(t, before))

	id := api.Start(rig.Send{Skill: "added", Text: "new"})
	for range 3 {
		wantState(t, api.Send(rig.Send{}), rig.Completed)
	}
	wantState(t, api.Task(id), rig.Submitted)
	cluster.StartWorker()
	wantArtifactTexts(t, api.AwaitState(id, rig.Completed), `["new"]`)
}
