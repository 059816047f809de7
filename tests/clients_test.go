package tests

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/postrider/postrider/tests/rig"
)

const withGRPC = "--grpc-bind=127.0.0.1:0"

var sdkTransports = map[string]a2aclient.FactoryOption{
	"JSONRPC":   a2aclient.WithJSONRPCTransport(nil),
	"HTTP+JSON": a2aclient.WithRESTTransport(nil),
	"GRPC":      a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials())),
}

// must unwraps a result, and stops the test at an error: must(f())(t).
func must[V any](value V, err error) func(*testing.T) V {
	return func(t *testing.T) V {
		t.Helper()
		rig.Check(t, err)
		return value
	}
}

// wantError is must's opposite: wantError(f())(t, want).
func wantError[V any](_ V, err error) func(*testing.T, error) {
	return func(t *testing.T, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Errorf("got the error %v, want %v", err, want)
		}
	}
}

// sdkClient returns the official client, which learns from the card alone
// where to connect and how to show the token. Only calls with ctx show it.
func sdkClient(t *testing.T, api *rig.API, token string, transport a2aclient.FactoryOption) (ctx context.Context, client *a2aclient.Client) {
	t.Helper()
	credentials := a2aclient.NewInMemoryCredentialsStore()
	credentials.Set("test", "aipBearer", a2aclient.AuthCredential(token))
	ctx, cancel := context.WithTimeout(a2aclient.AttachSessionID(t.Context(), "test"), 2*rig.Patience)
	t.Cleanup(cancel)
	card := must(agentcard.DefaultResolver.Resolve(ctx, api.URL()))(t)
	client = must(a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), transport,
		a2aclient.WithCallInterceptors(&a2aclient.AuthInterceptor{Service: credentials})))(t)
	t.Cleanup(func() { rig.Check(t, client.Destroy()) })
	return ctx, client
}

func sdkSteps(steps ...string) *a2a.SendMessageRequest {
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(strings.Join(steps, "; ")))}
}

// drain reads a stream to its end or its first error, and calls each with every event.
func drain[E any](stream iter.Seq2[E, error], each func(E) string) (summary string, err error) {
	var words []string
	for event, err := range stream {
		if err != nil {
			return strings.Join(words, " "), err
		}
		words = append(words, each(event))
	}
	return strings.Join(words, " "), nil
}

func sdkKind(event a2a.Event) string {
	switch event := event.(type) {
	case *a2a.Task:
		return "task"
	case *a2a.TaskArtifactUpdateEvent:
		return fmt.Sprintf("artifact(%d)", len(event.Artifact.Parts[0].Text()))
	case *a2a.TaskStatusUpdateEvent:
		return strings.ToLower(strings.TrimPrefix(string(event.Status.State), "TASK_STATE_"))
	}
	return fmt.Sprintf("%T", event)
}

// sdkScene is the official client on one binding, of two replicas.
type sdkScene struct {
	ctx      context.Context //nolint:containedctx // it carries the client's session
	a, b     *a2aclient.Client
	receiver *rig.Receiver
}

func (s sdkScene) send(t *testing.T, request *a2a.SendMessageRequest) *a2a.Task {
	t.Helper()
	task, ok := must(s.a.SendMessage(s.ctx, request))(t).(*a2a.Task)
	if !ok {
		t.Fatal("the reply is not a task")
	}
	return task
}

func TestTheOfficialClientOnEveryBinding(t *testing.T) {
	t.Parallel()
	replicas := newReplicaScene(t, withGRPC)
	for binding, transport := range sdkTransports {
		t.Run(binding, func(t *testing.T) {
			s := sdkScene{receiver: replicas.receiver}
			s.ctx, s.a = sdkClient(t, replicas.a, replicas.cluster.Token, transport)
			_, s.b = sdkClient(t, replicas.b, replicas.cluster.Token, transport)
			t.Run("send and get", s.sendAndGet)
			t.Run("stream", s.stream)
			t.Run("subscribe and cancel", s.subscribeAndCancel)
			t.Run("list", s.list)
			t.Run("push configs", s.pushConfigs)
			t.Run("errors and the extended card", s.errorsAndCard)
		})
	}
}

func (s sdkScene) sendAndGet(t *testing.T) {
	first := sdkSteps("ask which?")
	first.Message.Parts = append(first.Message.Parts, a2a.NewRawPart([]byte{0, 255}), a2a.NewDataPart(map[string]any{"é": 1.5}))
	asked := s.send(t, first)
	wantEqual(t, "state", asked.Status.State, a2a.TaskStateInputRequired)
	wantEqual(t, "parts", fmt.Sprintf("%x %v", asked.History[0].Parts[1].Raw(), asked.History[0].Parts[2].Data()), "00ff map[é:1.5]")

	answer := sdkSteps("put done")
	answer.Message.TaskID = asked.ID
	wantEqual(t, "state after the follow-up", s.send(t, answer).Status.State, a2a.TaskStateCompleted)
	task := must(s.b.GetTask(s.ctx, &a2a.GetTaskRequest{ID: asked.ID, HistoryLength: new(1)}))(t)
	wantEqual(t, "artifact", task.Artifacts[0].Parts[0].Text(), "done")
	wantEqual(t, "history", len(task.History), 1)

	message, ok := must(s.a.SendMessage(s.ctx, sdkSteps("reply hello")))(t).(*a2a.Message)
	wantEqual(t, "a bare message says hello", ok && message.Parts[0].Text() == "hello", true)
}

func (s sdkScene) stream(t *testing.T) {
	wantEqual(t, "events", must(drain(s.a.SendStreamingMessage(s.ctx, sdkSteps("chunks 2 5")), sdkKind))(t),
		"task working artifact(5) artifact(5) completed")
	wantEqual(t, "events of an interrupted task", must(drain(s.a.SendStreamingMessage(s.ctx, sdkSteps("authorize sign in")), sdkKind))(t),
		"task working auth_required")
}

func (s sdkScene) subscribeAndCancel(t *testing.T) {
	gate := rig.NewGate(t)
	request := sdkSteps("put first", gate.Step)
	request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	id := s.send(t, request).ID
	gate.AwaitArrivals(1)
	cancel := sync.OnceFunc(func() {
		wantEqual(t, "state", must(s.a.CancelTask(s.ctx, &a2a.CancelTaskRequest{ID: id}))(t).Status.State, a2a.TaskStateCanceled)
	})
	events := must(drain(s.b.SubscribeToTask(s.ctx, &a2a.SubscribeToTaskRequest{ID: id}), func(event a2a.Event) string {
		cancel()
		return sdkKind(event)
	}))(t)
	if !strings.HasPrefix(events, "task ") || !strings.HasSuffix(events, " canceled") {
		t.Errorf("the subscription had: %s", events)
	}
	gate.AwaitInterrupt()
}

func (s sdkScene) list(t *testing.T) {
	var ids []a2a.TaskID
	for _, step := range []string{"put one", "ask two", "put three", "put four"} {
		request := sdkSteps(step)
		request.Message.ContextID = t.Name()
		ids = append(ids, s.send(t, request).ID)
	}
	request := &a2a.ListTasksRequest{
		ContextID: t.Name(), Status: a2a.TaskStateCompleted, StatusTimestampAfter: new(time.Now().Add(-time.Hour)),
		PageSize: 2, IncludeArtifacts: true,
	}
	first := must(s.b.ListTasks(s.ctx, request))(t)
	request.PageToken = first.NextPageToken
	second := must(s.a.ListTasks(s.ctx, request))(t)
	wantEqual(t, "sizes", fmt.Sprint(first.TotalSize, len(first.Tasks), len(second.Tasks)), "3 2 1")
	wantEqual(t, "newest", first.Tasks[0].Artifacts[0].Parts[0].Text(), "four")
	wantEqual(t, "oldest", second.Tasks[0].ID, ids[0])
	wantEqual(t, "last token", second.NextPageToken, "")
}

func (s sdkScene) pushConfigs(t *testing.T) {
	request := sdkSteps("put done")
	request.Config = &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{ID: "inline", URL: s.receiver.URL + "/inline"}}
	id := s.send(t, request).ID
	s.receiver.AwaitLog(string(id), rig.EchoLog)

	created := must(s.b.CreateTaskPushConfig(s.ctx, &a2a.PushConfig{
		TaskID: id, URL: s.receiver.URL + "/late", Token: "token", Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "credentials"},
	}))(t)
	header := s.receiver.Await(string(id), 5)[4].Header
	wantEqual(t, "secrets at the receiver", header.Get("A2A-Notification-Token")+", "+header.Get("Authorization"), "token, Bearer credentials")
	key := &a2a.GetTaskPushConfigRequest{TaskID: id, ID: created.ID}
	got := must(s.a.GetTaskPushConfig(s.ctx, key))(t)
	wantEqual(t, "url", got.URL, s.receiver.URL+"/late")
	wantEqual(t, "secrets in replies", created.Token+created.Auth.Credentials+got.Token+got.Auth.Credentials, "")
	wantEqual(t, "configs", len(must(s.a.ListTaskPushConfigs(s.ctx, &a2a.ListTaskPushConfigRequest{TaskID: id}))(t)), 2)

	rig.Check(t, s.b.DeleteTaskPushConfig(s.ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: id, ID: created.ID}))
	wantError(s.a.GetTaskPushConfig(s.ctx, key))(t, a2a.ErrTaskNotFound)
}

func (s sdkScene) errorsAndCard(t *testing.T) {
	ended := s.send(t, sdkSteps("put done")).ID
	wantError(s.a.GetTask(s.ctx, &a2a.GetTaskRequest{ID: "none"}))(t, a2a.ErrTaskNotFound)
	wantError(s.a.CancelTask(s.ctx, &a2a.CancelTaskRequest{ID: ended}))(t, a2a.ErrTaskNotCancelable)
	must(s.a.ListTasks(s.ctx, &a2a.ListTasksRequest{}))(t)
	wantError(s.a.ListTasks(s.ctx, &a2a.ListTasksRequest{PageSize: 101}))(t, a2a.ErrInvalidParams)
	wantError(drain(s.a.SubscribeToTask(s.ctx, &a2a.SubscribeToTaskRequest{ID: "none"}), sdkKind))(t, a2a.ErrTaskNotFound)
	wantError(drain(s.a.SubscribeToTask(s.ctx, &a2a.SubscribeToTaskRequest{ID: ended}), sdkKind))(t, a2a.ErrUnsupportedOperation)
	if _, err := s.a.GetTask(t.Context(), &a2a.GetTaskRequest{ID: ended}); err == nil {
		t.Error("a call without the token succeeded")
	}
	card := must(s.a.GetExtendedAgentCard(s.ctx, &a2a.GetExtendedAgentCardRequest{}))(t)
	wantEqual(t, "skill", card.Skills[1].ID, rig.Agent)
}

func TestTheOfficialClientsOutlastAMinuteOfSilence(t *testing.T) {
	t.Parallel()
	s, gate := newReplicaScene(t, withGRPC), rig.NewGate(t)
	steps := []string{gate.Step, "chunks 1 1000000"}
	var streams sync.WaitGroup
	for binding, transport := range sdkTransports {
		ctx, client := sdkClient(t, s.a, s.cluster.Token, transport)
		streams.Go(func() {
			events, err := drain(client.SendStreamingMessage(ctx, sdkSteps(steps...)), sdkKind)
			wantEqual(t, binding, fmt.Sprint(events, " ", err), "task working artifact(1000000) completed <nil>")
		})
	}
	ctx, old := client03(t, s.b, s.cluster.Token)
	streams.Go(func() {
		events, err := drain(old.SendStreamingMessage(ctx, steps03(steps...)), kind03)
		wantEqual(t, "0.3", fmt.Sprint(events, " ", err), "task working artifact completed(final) <nil>")
	})
	raw := s.b.Stream(rig.Steps(steps...))

	gate.AwaitArrivals(len(sdkTransports) + 2)
	time.Sleep(61 * time.Second) // The silence is what is tested.
	gate.Open()
	streams.Wait()
	if raw.Rest(); raw.Comments < 3 {
		t.Errorf("%d keep-alives in a minute, want at least 3", raw.Comments)
	}
}
