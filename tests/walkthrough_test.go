package tests

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// An AIP client's first steps, against one process with its own Postgres and no keys.
func TestAnAIPClientsWalkthrough(t *testing.T) {
	t.Parallel()
	server := rig.Launch(t, rig.Binary(t, "postrider"), []string{
		"serve", "--bind", "127.0.0.1:0", "--name", "getaip-server", "--service-id", "agent:getaip:server:walkthrough",
		"--storage-dir", filepath.Join(newDevClone(t), "storage"),
		"--native-bearer-token-file", rig.WriteFile(t, "walkthrough-token\n"), "--native-principal", "service:walkthrough",
		"--native-principal-scope", "action:read", "--native-principal-scope", "action:write",
	}).AwaitReady()
	client := rig.NewClient(t, server.URL, "walkthrough-token")
	anyone := client.WithHeader("Authorization", "").WithHeader("A2A-Version", "")

	wantEqual(t, "/ready", anyone.Do(http.MethodGet, "/ready", "").Get("status").String(), "ready")
	card := anyone.Do(http.MethodGet, cardPath, "")
	for path, want := range map[string]string{
		"supportedInterfaces.0.url":                               server.URL() + "/a2a/v1",
		"supportedInterfaces.0.protocolVersion":                   "1.0",
		"capabilities.streaming":                                  "true",
		"capabilities.pushNotifications":                          "false",
		"securitySchemes.aipBearer.httpAuthSecurityScheme.scheme": "Bearer",
		"signatures": "",
	} {
		wantEqual(t, path, card.Get(path).String(), want)
	}

	health := rig.Send{
		MessageID: "first-message", TaskID: "first-task", ContextID: "first-context", Skill: rig.Health, Input: rig.Object{},
		Parts: []rig.Object{{"data": rig.Object{}, "mediaType": "application/json"}},
	}
	task := client.Send(health)
	wantState(t, task, rig.Completed)
	wantEqual(t, "id and answer", task.Get("[id,artifacts.0.parts.0.text]").Raw, `["first-task","getaip-server is healthy"]`)
	wantEqual(t, "GetTask", client.Call("GetTask", rig.Object{"id": "first-task", "historyLength": 5}).Result().Raw, task.Raw)

	// What such a client may get wrong.
	wantEqual(t, "no token", anyone.Call("SendMessage", health.Params()).Status, http.StatusUnauthorized)
	client.WithHeader("A2A-Version", "1.1").Call("SendMessage", health.Params()).Refused(rig.VersionNotSupported)
	client.Call("SendMessage", messageWith(rig.Object{"role": "ROLE_AGENT"})).Refused(rig.InvalidParams, "role")
	client.Call("GetTask", rig.Object{"id": "second-task"}).Refused(rig.TaskNotFound)
	client.Call("SubscribeToTask", rig.Object{"id": "first-task"}).Refused(rig.UnsupportedOperation)
	client.CreateConfig("first-task", rig.Object{"url": "https://127.0.0.1/hook"}).Refused(rig.PushNotSupported)

	wantEqual(t, "exit status", server.Terminate(), 0)
	server.Restart()
	wantEqual(t, "the repeat, after a restart", client.Send(health).Raw, task.Raw)
	wantEqual(t, "exit status", server.Terminate(), 0)
}
