package tests

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/a2a"
	"github.com/a2aproject/a2a-go/a2aclient"
	"github.com/a2aproject/a2a-go/a2aclient/agentcard"

	"github.com/postrider/postrider/tests/rig"
)

// client03 is sdkClient for the SDK's last release for A2A 0.3.
func client03(t *testing.T, api *rig.API, token string) (context.Context, *a2aclient.Client) {
	t.Helper()
	credentials := a2aclient.NewInMemoryCredentialsStore()
	credentials.Set("test", "aipBearer", a2aclient.AuthCredential(token))
	ctx, cancel := context.WithTimeout(a2aclient.WithSessionID(t.Context(), "test"), 2*rig.Patience)
	t.Cleanup(cancel)
	card := must(agentcard.DefaultResolver.Resolve(ctx, api.URL()))(t)
	return ctx, must(a2aclient.NewFromCard(ctx, card, a2aclient.WithInterceptors(&a2aclient.AuthInterceptor{Service: credentials})))(t)
}

func steps03(steps ...string) *a2a.MessageSendParams {
	return &a2a.MessageSendParams{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.TextPart{Text: strings.Join(steps, "; ")})}
}

func kind03(event a2a.Event) string {
	switch event := event.(type) {
	case *a2a.Task:
		return "task"
	case *a2a.TaskArtifactUpdateEvent:
		return "artifact"
	case *a2a.TaskStatusUpdateEvent:
		if event.Final {
			return string(event.Status.State) + "(final)"
		}
		return string(event.Status.State)
	}
	return fmt.Sprintf("%T", event)
}

func TestTheOfficialClientForVersion03(t *testing.T) {
	t.Parallel()
	s := newReplicaScene(t)
	ctx, a := client03(t, s.a, s.cluster.Token)
	_, b := client03(t, s.b, s.cluster.Token)
	send := func(t *testing.T, params *a2a.MessageSendParams) *a2a.Task {
		t.Helper()
		task, ok := must(a.SendMessage(ctx, params))(t).(*a2a.Task)
		if !ok {
			t.Fatal("the reply is not a task")
		}
		return task
	}

	t.Run("send, stream and get", func(t *testing.T) {
		asked := send(t, steps03("ask which?"))
		wantEqual(t, "state", asked.Status.State, a2a.TaskStateInputRequired)
		answer := steps03("put done")
		answer.Message.TaskID = asked.ID
		wantEqual(t, "events", must(drain(b.SendStreamingMessage(ctx, answer), kind03))(t), "task working artifact completed(final)")
		task := must(a.GetTask(ctx, &a2a.TaskQueryParams{ID: asked.ID}))(t)
		part, _ := task.Artifacts[0].Parts[0].(a2a.TextPart)
		wantEqual(t, "artifact", part.Text, "done")
		wantEqual(t, "role", task.History[0].Role, a2a.MessageRoleUser)
		wantError(a.GetTask(ctx, &a2a.TaskQueryParams{ID: "none"}))(t, a2a.ErrTaskNotFound)

		_, bare := must(a.SendMessage(ctx, steps03("reply hello")))(t).(*a2a.Message)
		wantEqual(t, "a lone message comes bare", bare, true)
		wantEqual(t, "the extended card's skill", must(a.GetAgentCard(ctx))(t).Skills[1].ID, rig.Agent)
	})

	t.Run("resubscribe and cancel", func(t *testing.T) {
		params := steps03(rig.NewGate(t).Step)
		params.Config = &a2a.MessageSendConfig{Blocking: new(false)}
		key := &a2a.TaskIDParams{ID: send(t, params).ID}
		s.a.Over(t, rig.JSONRPC).AwaitState(string(key.ID), rig.Working)
		cancel := sync.OnceFunc(func() { wantEqual(t, "state", must(a.CancelTask(ctx, key))(t).Status.State, a2a.TaskStateCanceled) })
		wantEqual(t, "events", must(drain(b.ResubscribeToTask(ctx, key), func(event a2a.Event) string {
			cancel()
			return kind03(event)
		}))(t), "task canceled(final)")
	})

	t.Run("a config gets the 0.3 task at each change of status", func(t *testing.T) {
		receiver := s.cluster.NewReceiver()
		awaitEnds := func(n int) {
			rig.Eventually(t, "the end arrives", func() bool {
				return len(receiver.All().Where(func(c rig.Callback) bool { return c.Get("status.state").String() == "completed" })) == n
			})
		}
		params := steps03("chunks 3")
		params.Config = &a2a.MessageSendConfig{Blocking: new(true), PushConfig: &a2a.PushConfig{URL: receiver.URL, Token: "token"}}
		id := send(t, params).ID
		awaitEnds(1)
		late := &a2a.TaskPushConfig{TaskID: id, Config: a2a.PushConfig{
			ID: "late", URL: receiver.URL, Token: "token", Auth: &a2a.PushAuthInfo{Schemes: []string{"Bearer"}, Credentials: "credentials"},
		}}
		must(b.SetTaskPushConfig(ctx, late))(t)
		awaitEnds(2)

		var bodies []string
		for _, callback := range receiver.All() {
			wantEqual(t, "kind and id", callback.Get("[kind,id]").Raw, fmt.Sprintf(`["task",%q]`, id))
			wantEqual(t, "token", callback.Header.Get("X-A2A-Notification-Token"), "token")
			bodies = append(bodies, callback.Get("status.state").String()+callback.Get("artifacts.0.parts.#.kind").Raw)
		}
		wantEqual(t, "bodies", fmt.Sprint(bodies), `[submitted working completed["text","text","text"] completed["text","text","text"]]`)
		wantEqual(t, "credentials", receiver.All()[3].Header.Get("Authorization"), "Bearer credentials")

		got := must(a.GetTaskPushConfig(ctx, &a2a.GetTaskPushConfigParams{TaskID: id, ConfigID: "late"}))(t).Config
		wantEqual(t, "the config, without secrets", got.URL+got.Token+got.Auth.Credentials, receiver.URL)
		rig.Check(t, a.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigParams{TaskID: id, ConfigID: "late"}))
		wantEqual(t, "configs", len(must(b.ListTaskPushConfig(ctx, &a2a.ListTaskPushConfigParams{TaskID: id}))(t)), 1)
	})

	t.Run("the id of a call is echoed exactly", func(t *testing.T) {
		id := send(t, steps03("put done")).ID
		for method, state := range map[string]string{"tasks/get": "completed", "GetTask": rig.Completed} {
			call := fmt.Sprintf(`{"jsonrpc":"2.0","id":9007199254740993,"method":%q,"params":{"id":%q}}`, method, id)
			reply := s.a.Over(t, rig.JSONRPC).WithHeader("A2A-Version", "").Do(http.MethodPost, "/a2a/v1", call)
			wantEqual(t, method, reply.Get("[id,result.status.state]").Raw, fmt.Sprintf(`[9007199254740993,%q]`, state))
		}
	})
}
