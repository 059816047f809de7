package tests

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/go-json-experiment/json"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/postrider/postrider/api"
	"github.com/postrider/postrider/tests/rig"
)

const (
	scopeRead    = "action:read"
	scopeWrite   = "action:write"
	scopeApprove = "action:approve"
	// ownedTask waits for approval, and has the push config "config".
	ownedTask = "owned-task"
	// ownedText is in its message, and must reach no other caller.
	ownedText = "for the owner alone"
)

var (
	allScopes  = []string{scopeRead, scopeWrite, scopeApprove}
	a2aService = new(a2apb.Task).ProtoReflect().Descriptor().ParentFile().Services().ByName("A2AService")
)

// access is what a route or an operation must do with each kind of caller. The
// tables below say so independently of the product's own.
type access struct {
	// public needs no credential. own needs one that is not a principal's.
	public, own bool
	// room says that the credential of its own is a room's capability.
	room  bool
	scope string
	// stranger is the status for another principal with every scope, who names
	// the owner's things. For public and own it is the status for every caller.
	stranger int
	// rest and rpc03 are an operation's names in HTTP+JSON and in A2A 0.3.
	rest, rpc03 string
}

var accessByOperation = map[string]access{
	"SendMessage":                      {scope: scopeWrite, stranger: 404, rest: "POST /message:send", rpc03: "message/send"},
	"SendStreamingMessage":             {scope: scopeWrite, stranger: 404, rest: "POST /message:stream", rpc03: "message/stream"},
	"GetTask":                          {scope: scopeRead, stranger: 404, rest: "GET /tasks/{id}", rpc03: "tasks/get"},
	"ListTasks":                        {scope: scopeRead, stranger: 200, rest: "GET /tasks", rpc03: "tasks/list"},
	"CancelTask":                       {scope: scopeWrite, stranger: 404, rest: "POST /tasks/{id}:cancel", rpc03: "tasks/cancel"},
	"SubscribeToTask":                  {scope: scopeRead, stranger: 404, rest: "GET,POST /tasks/{id}:subscribe", rpc03: "tasks/resubscribe"},
	"CreateTaskPushNotificationConfig": {scope: scopeWrite, stranger: 404, rest: "POST /tasks/{taskId}/pushNotificationConfigs", rpc03: "tasks/pushNotificationConfig/set"},
	"GetTaskPushNotificationConfig":    {scope: scopeRead, stranger: 404, rest: "GET /tasks/{taskId}/pushNotificationConfigs/{id}", rpc03: "tasks/pushNotificationConfig/get"},
	"ListTaskPushNotificationConfigs":  {scope: scopeRead, stranger: 404, rest: "GET /tasks/{taskId}/pushNotificationConfigs", rpc03: "tasks/pushNotificationConfig/list"},
	"DeleteTaskPushNotificationConfig": {scope: scopeWrite, stranger: 404, rest: "DELETE /tasks/{taskId}/pushNotificationConfigs/{id}", rpc03: "tasks/pushNotificationConfig/delete"},
	"GetExtendedAgentCard":             {scope: scopeRead, stranger: 200, rest: "GET /extendedAgentCard", rpc03: "agent/getAuthenticatedExtendedCard"},
}

var rpcPaths = []string{"/a2a/v1", "/a2a/v1/", "/a2a", "/aip/v1/a2a"}

var accessByRoute = map[string]access{
	"GET /":                              {public: true, stranger: 200},
	"GET /healthz":                       {public: true, stranger: 200},
	"GET /ready":                         {public: true, stranger: 200},
	"GET /.well-known/agent-card.json":   {public: true, stranger: 200},
	"GET /.well-known/agent.json":        {public: true, stranger: 200},
	"GET /a2a/agent-card":                {public: true, stranger: 200},
	"GET /.well-known/agentpeer.json":    {public: true, stranger: 200},
	"GET /.well-known/jwks.json":         {public: true, stranger: 200},
	"GET /.well-known/webhook-keys.json": {public: true, stranger: 200},
	"GET /api/v1/openapi.json":           {public: true, stranger: 200},

	// No token stands in for a key.
	"POST /api/v1/identity/challenges": {public: true, stranger: 400},
	"POST /api/v1/identity/register":   {public: true, stranger: 400},
	"POST /api/v1/identity/revoke":     {public: true, stranger: 400},

	"POST /api/v1/reports": {own: true, stranger: 401},

	// Only a room's capability opens it, and not even its owner's token.
	"GET /rooms/{id}":                                          {public: true, stranger: 200},
	"GET /rooms/assets/room.js":                                {public: true, stranger: 200},
	"GET /rooms/assets/room.css":                               {public: true, stranger: 200},
	"GET /rooms/assets/icon.svg":                               {public: true, stranger: 200},
	"GET /api/v1/rooms/{id}":                                   {own: true, room: true, stranger: 401},
	"GET /api/v1/rooms/{id}/messages":                          {own: true, room: true, stranger: 401},
	"POST /api/v1/rooms/{id}/messages":                         {own: true, room: true, stranger: 401},
	"GET /api/v1/rooms/{id}/messages/{sequence}/files/{place}": {own: true, room: true, stranger: 401},

	// Approvers decide on other principals' tasks by design. The id here names no approval.
	"GET /api/v1/approvals":               {scope: scopeApprove, stranger: 200},
	"POST /api/v1/approvals/{id}/approve": {scope: scopeApprove, stranger: 404},
	"POST /api/v1/approvals/{id}/deny":    {scope: scopeApprove, stranger: 404},

	"GET /api/v1/me":                                          {stranger: 200},
	"GET /api/v1/deliveries":                                  {scope: scopeRead, stranger: 200},
	"GET /api/v1/dead-letters":                                {scope: scopeRead, stranger: 200},
	"POST /api/v1/endpoints/{id}/resume":                      {scope: scopeWrite, stranger: 200},
	"POST /api/v1/ping":                                       {scope: scopeWrite, stranger: 400},
	"GET /api/v1/tasks/{taskId}/deliveries":                   {scope: scopeRead, stranger: 404},
	"GET /api/v1/tasks/{taskId}/deliveries/{id}":              {scope: scopeRead, stranger: 404},
	"GET /api/v1/tasks/{taskId}/deliveries/{id}/attempts":     {scope: scopeRead, stranger: 404},
	"POST /api/v1/tasks/{taskId}/deliveries/{id}/replay":      {scope: scopeWrite, stranger: 404},
	"POST /api/v1/tasks/{taskId}/deliveries/{id}/resume":      {scope: scopeWrite, stranger: 404},
	"POST /api/v1/tasks/{taskId}/deliveries/{id}/credentials": {scope: scopeWrite, stranger: 404},
}

// An attempt makes one call with a token, or with none, and returns what
// HTTP+JSON would have for a status, and the reply's text.
type attempt func(t *testing.T, token string) (status int, reply string)

type accessScene struct {
	api                        *rig.API
	hook                       string
	owner                      rig.Credential
	stranger, revoked, expired string
	room                       accessRoom
	// without holds the owner's tokens that have all scopes but one.
	without map[string]string
}

// accessRoom is the owner's room, with capabilities that open it, once did, and open another.
type accessRoom struct{ id, capability, replaced, foreign string }

func newAccessRoom(owner, stranger *rig.Client) (room accessRoom) {
	link := func(client *rig.Client, skill string, input rig.Object) (id, capability string) {
		result := client.Send(rig.Send{Skill: skill, Input: input}).Get("artifacts.0.parts.0.data")
		_, capability, _ = strings.Cut(result.Get("humanUrl").String(), "#cap=")
		return result.Get("sessionId").String(), capability
	}
	_, room.foreign = link(stranger, "create-session", rig.Object{"name": "another"})
	room.id, room.replaced = link(owner, "create-session", rig.Object{"name": ownedText})
	_, room.capability = link(owner, "replace-human-url", rig.Object{"sessionId": room.id})
	owner.Send(rig.Send{
		Skill: "send-message", Input: rig.Object{"sessionId": room.id, "text": ownedText},
		Parts: []rig.Object{{"raw": []byte(ownedText), "filename": "note.txt", "mediaType": "text/plain"}},
	})
	return room
}

func TestEveryRouteAndBindingWithEveryKindOfCaller(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, withGRPC, rig.OpenRegistration, "--rooms", withSkills(t, "skills: [{id: script, go: script, approval: true}]")).WithAgent()
	s := accessScene{api: cluster.StartAPI(), hook: cluster.NewReceiver().URL, without: map[string]string{}}
	s.owner = cluster.IssueToken(cluster.Principal, allScopes...)
	s.stranger = cluster.IssueToken("stranger", allScopes...).Token
	revoked := cluster.IssueToken(cluster.Principal, allScopes...)
	cluster.Revoke(revoked)
	expired := cluster.IssueToken(cluster.Principal, allScopes...)
	cluster.Exec("UPDATE credentials SET expires_at = now() WHERE id = $1", expired.ID)
	s.revoked, s.expired = revoked.Token, expired.Token
	for i, scope := range allScopes {
		s.without[scope] = cluster.IssueToken(cluster.Principal, slices.Delete(slices.Clone(allScopes), i, i+1)...).Token
	}
	owner := s.api.WithToken(s.owner.Token)
	cluster.StartWorker()
	s.room = newAccessRoom(owner, s.api.WithToken(s.stranger))
	owner.Start(rig.Send{Skill: rig.Agent, TaskID: ownedTask, Text: ownedText, Push: rig.Object{"id": "config", "url": s.hook}})
	before, tasks := owner.Task(ownedTask).Raw, cluster.Count("tasks")

	unseen := maps.Clone(accessByRoute)
	for _, route := range api.Routes() {
		name := route.Method + " " + route.Path
		t.Run(name, func(t *testing.T) {
			if want, found := accessByRoute[name]; found {
				delete(unseen, name)
				try := s.overHTTP(route, "{}")
				if want.room {
					try = s.overHTTP(route, `{"text":"hello"}`)
				}
				s.check(t, want, try)
				if route.Method == http.MethodGet && want.stranger == http.StatusNotFound {
					wantAdmitted(t, try, s.owner.Token)
				}
			} else if operation := operationAt(route); operation != "" {
				s.check(t, accessByOperation[operation], s.overHTTP(route, encoded(t, s.params(operation))))
			} else if route.Method == http.MethodPost && slices.Contains(rpcPaths, route.Path) {
				s.checkJSONRPC(t, route.Path)
			} else {
				t.Fatal("this route has no entry in accessByRoute: say who may use it")
			}
		})
	}
	wantEqual(t, "entries without a route", fmt.Sprint(slices.Collect(maps.Keys(unseen))), "[]")

	conn := grpcConnection(t, s.api)
	for i := range a2aService.Methods().Len() {
		method := a2aService.Methods().Get(i)
		t.Run("gRPC "+string(method.Name()), func(t *testing.T) {
			want, found := accessByOperation[string(method.Name())]
			if !found {
				t.Fatal("this operation has no entry in accessByOperation")
			}
			s.check(t, want, s.overGRPC(conn, method))
		})
	}

	wantEqual(t, "the task after all that", owner.Task(ownedTask).Raw, before)
	wantEqual(t, "its configs", len(owner.Configs(ownedTask)), 1)
	wantEqual(t, "tasks", cluster.Count("tasks"), tasks)
	messages := s.as(t, s.room.capability).Do(http.MethodGet, "/api/v1/rooms/"+s.room.id+"/messages", "").Result().Get("messages.#")
	wantEqual(t, "the room's messages: the owner's, and one by the capability", messages.Int(), 2)
}

func (s accessScene) check(t *testing.T, want access, try attempt) {
	t.Helper()
	expect := func(who, token string, status int) {
		t.Helper()
		if want.public || want.own {
			status = want.stranger
		}
		got, reply := try(t, token)
		if got != status {
			t.Errorf("%s: want %d, got %d %s", who, status, got, reply)
		}
		if approver := want.scope == scopeApprove && got == http.StatusOK; !approver && strings.Contains(reply, ownedText) {
			t.Errorf("%s was shown the owner's message: %s", who, reply)
		} else if !approver && got == http.StatusOK && strings.Contains(reply, ownedTask) {
			t.Errorf("%s was shown the owner's task: %s", who, reply)
		}
	}
	expect("no credential", "", http.StatusUnauthorized)
	expect("an unknown token", s.owner.Token+"x", http.StatusUnauthorized)
	expect("a revoked token", s.revoked, http.StatusUnauthorized)
	expect("an expired token", s.expired, http.StatusUnauthorized)
	expect("another principal", s.stranger, want.stranger)
	if want.scope != "" {
		expect("the owner without "+want.scope, s.without[want.scope], http.StatusForbidden)
	}
	if want.own {
		expect("the owner", s.owner.Token, want.stranger)
	}
	if want.room {
		expect("another room's capability", s.room.foreign, http.StatusUnauthorized)
		expect("a replaced capability", s.room.replaced, http.StatusUnauthorized)
		wantAdmitted(t, try, s.room.capability)
	} else {
		expect("a room's capability", s.room.capability, http.StatusUnauthorized)
	}
}

// wantAdmitted shows that the refusals were for the caller, and not for a mistake in the request.
func wantAdmitted(t *testing.T, try attempt, token string) {
	t.Helper()
	if got, reply := try(t, token); got != http.StatusOK {
		t.Errorf("the rightful caller: want 200, got %d %s", got, reply)
	}
}

func (s accessScene) checkJSONRPC(t *testing.T, path string) {
	t.Helper()
	for operation, want := range accessByOperation {
		t.Run(operation, func(t *testing.T) { s.check(t, want, s.overJSONRPC(path, "1.0", operation, s.params(operation))) })
		t.Run(want.rpc03, func(t *testing.T) { s.check(t, want, s.overJSONRPC(path, "0.3", want.rpc03, s.params03(operation))) })
	}
}

// operationAt returns the operation that has this route in HTTP+JSON, or "".
func operationAt(route api.Route) string {
	for operation, entry := range accessByOperation {
		methods, path, _ := strings.Cut(entry.rest, " ")
		if slices.Contains(strings.Split(methods, ","), route.Method) && (route.Path == "/a2a/v1"+path || route.Path == "/a2a/v1/{tenant}"+path) {
			return operation
		}
	}
	return ""
}

// params name the owner's task and config, and the owner as the tenant.
func (s accessScene) params(operation string) rig.Object {
	params := rig.Object{"tenant": s.owner.Principal, "id": ownedTask}
	switch {
	case strings.HasPrefix(operation, "Send"):
		params["message"] = rig.Send{TaskID: ownedTask}.Params()["message"]
	case strings.Contains(operation, "Config"):
		params["taskId"], params["id"], params["url"] = ownedTask, "config", s.hook
	}
	return params
}

func (s accessScene) params03(operation string) rig.Object {
	if strings.HasPrefix(operation, "Send") {
		return rig.Object{"message": rig.Object{
			"kind": "message", "messageId": "m", "taskId": ownedTask, "role": "user", "parts": []rig.Object{{"kind": "text", "text": "hello"}},
		}}
	}
	return rig.Object{"id": ownedTask, "taskId": ownedTask, "pushNotificationConfigId": "config", "pushNotificationConfig": rig.Object{"url": s.hook}}
}

func encoded(t *testing.T, object rig.Object) string {
	t.Helper()
	return string(must(json.Marshal(object))(t))
}

func (s accessScene) as(t *testing.T, token string) *rig.Client {
	if token == "" {
		return s.api.Over(t, rig.HTTPJSON).WithHeader("Authorization", "")
	}
	return s.api.Over(t, rig.HTTPJSON).WithToken(token)
}

func (s accessScene) overHTTP(route api.Route, body string) attempt {
	path := strings.NewReplacer(
		"{tenant}", s.owner.Principal, "{taskId}", ownedTask, "tasks/{id}", "tasks/"+ownedTask,
		"rooms/{id}", "rooms/"+s.room.id, "{sequence}", "1", "{place}", "0",
		"endpoints/{id}", "endpoints/"+rig.EndpointID(s.owner.Principal, s.hook), "{id}", "config",
	).Replace(route.Path)
	if route.Method == http.MethodGet {
		body = ""
	}
	return func(t *testing.T, token string) (int, string) {
		reply := s.as(t, token).Do(route.Method, path, body)
		return reply.Status, reply.Body
	}
}

func (s accessScene) overJSONRPC(path, version, method string, params rig.Object) attempt {
	return func(t *testing.T, token string) (int, string) {
		call := encoded(t, rig.Object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
		reply := s.as(t, token).WithHeader("A2A-Version", version).Do(http.MethodPost, path, call)
		switch code := int(reply.Get("error.code").Int()); {
		case code == rig.TaskNotFound.Code:
			return rig.TaskNotFound.Status, reply.Body
		case code != 0 && reply.Status == http.StatusOK:
			return code, reply.Body
		}
		return reply.Status, reply.Body
	}
}

func grpcConnection(t *testing.T, api *rig.API) *grpc.ClientConn {
	t.Helper()
	address := regexp.MustCompile(` grpc=(\S+)`).FindStringSubmatch(api.Log())[1]
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials())))(t)
	t.Cleanup(func() { rig.Check(t, conn.Close()) })
	return conn
}

var statusByGRPCCode = map[codes.Code]int{codes.OK: 200, codes.Unauthenticated: 401, codes.PermissionDenied: 403, codes.NotFound: 404}

func (s accessScene) overGRPC(conn *grpc.ClientConn, method protoreflect.MethodDescriptor) attempt {
	return func(t *testing.T, token string) (int, string) {
		ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
		defer cancel()
		if token != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
		}
		request, reply := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
		rig.Check(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(encoded(t, s.params(string(method.Name())))), request))
		// A stream that is refused looks like a unary call that is.
		err := conn.Invoke(ctx, fmt.Sprintf("/%s/%s", a2aService.FullName(), method.Name()), request, reply)
		return statusByGRPCCode[status.Code(err)], fmt.Sprint(protojson.Format(reply), err)
	}
}
