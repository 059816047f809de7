package api

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

// operation is one A2A operation, with its name in every binding.
type operation struct {
	// name is the method of JSON-RPC and gRPC, and name03 that of A2A 0.3.
	name, name03 string
	// methods and path are those of HTTP+JSON.
	methods, path string
	scope         string
	run           runner
}

// A runner returns a *tasks.Stream, or a value to encode.
type runner func(context.Context, *Server, call) (any, error)

// call is what a binding hands to an operation.
type call struct {
	caller identity.Caller
	// header holds the service parameters.
	header http.Header
	// decode fills in the operation's input.
	decode func(request any) error
	v03    bool
}

const (
	read        = identity.ScopeRead
	write       = identity.ScopeWrite
	configsPath = "/tasks/{taskId}/pushNotificationConfigs"
)

var operations = []*operation{
	{"SendMessage", "message/send", "POST", "/message:send", write, sending(unary((*tasks.Service).Send))},
	{"SendStreamingMessage", "message/stream", "POST", "/message:stream", write, sending(streaming((*tasks.Service).SendStreaming))},
	{"GetTask", "tasks/get", "GET", "/tasks/{id}", read, unary((*tasks.Service).Get)},
	{"ListTasks", "tasks/list", "GET", "/tasks", read, unary((*tasks.Service).List)},
	{"CancelTask", "tasks/cancel", "POST", "/tasks/{id}:cancel", write, unary((*tasks.Service).Cancel)},
	// The specification's text says POST and its proto says GET.
	{"SubscribeToTask", "tasks/resubscribe", "GET POST", "/tasks/{id}:subscribe", read, streaming((*tasks.Service).Subscribe)},
	{"CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set", "POST", configsPath, write, unary((*tasks.Service).CreatePushConfig)},
	{"GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get", "GET", configsPath + "/{id}", read, getPushConfig},
	{"ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list", "GET", configsPath, read, unary((*tasks.Service).ListPushConfigs)},
	{"DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete", "DELETE", configsPath + "/{id}", write, unary(deletePushConfig)},
	{"GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard", "GET", "/extendedAgentCard", read, extendedCard},
}

func unary[In, Out any](method func(*tasks.Service, context.Context, identity.Caller, *In) (Out, error)) runner {
	return func(ctx context.Context, s *Server, c call) (any, error) {
		var request In
		if err := c.decode(&request); err != nil {
			return nil, err
		}
		return method(s.options.Tasks, ctx, c.caller, &request)
	}
}

func streaming[In any](method func(*tasks.Service, context.Context, identity.Caller, *In, *int) (*tasks.Stream, error)) runner {
	return func(ctx context.Context, s *Server, c call) (any, error) {
		var request In
		if err := c.decode(&request); err != nil {
			return nil, err
		}
		after, err := lastEventID(c.header)
		if err != nil {
			return nil, err
		}
		return method(s.options.Tasks, ctx, c.caller, &request, after)
	}
}

// sending passes the service parameters on, for the action.
func sending(run runner) runner {
	return func(ctx context.Context, s *Server, c call) (any, error) {
		return run(tasks.WithHeaders(ctx, c.header), s, c)
	}
}

func lastEventID(header http.Header) (*int, error) {
	text := header.Get("Last-Event-Id")
	if text == "" {
		return nil, nil //nolint:nilnil // no id asks for a snapshot
	}
	id, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return nil, wire.Invalid("Last-Event-ID", "must be the id of an event of this task, which is a whole number")
	}
	return new(int(id)), nil
}

// 0.3 may leave the config's id out, and then gets the task's first config.
func getPushConfig(ctx context.Context, s *Server, c call) (any, error) {
	var request wire.PushConfigRequest
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	if !c.v03 || request.ID != "" {
		return s.options.Tasks.GetPushConfig(ctx, c.caller, &request)
	}
	page, err := s.options.Tasks.ListPushConfigs(ctx, c.caller, &wire.ListPushConfigsRequest{TaskID: request.TaskID, PageSize: 1})
	if err != nil {
		return nil, err
	}
	if len(page.Configs) == 0 {
		return nil, wire.Errorf(wire.TaskNotFound, "the task has no push config")
	}
	return &page.Configs[0], nil
}

// deletePushConfig takes the service first, like the method expressions beside it.
func deletePushConfig(service *tasks.Service, ctx context.Context, caller identity.Caller, request *wire.PushConfigRequest) (struct{}, error) {
	return struct{}{}, service.DeletePushConfig(ctx, caller, request)
}

// The versions of A2A that are served.
const (
	version10 = "1.0"
	version03 = "0.3"

	versionHeader = "A2a-Version" // in canonical form, which saves converting it
)

// majorMinor drops a version's patch number.
func majorMinor(version string) string {
	if strings.Count(version, ".") == 2 {
		dot := strings.LastIndexByte(version, '.')
		if _, err := strconv.ParseUint(version[dot+1:], 10, 32); err == nil {
			return version[:dot]
		}
	}
	return version
}

// version returns the A2A version that the request asks for, or "".
func (x *exchange) version() string {
	version := x.Request().Header.Get(versionHeader)
	if version == "" && x.Request().URL.RawQuery != "" {
		version = x.QueryParam("A2A-Version")
	}
	return majorMinor(version)
}

// require10 refuses any version but 1.0, which is also the default.
func require10(version string) error {
	if version == "" || version == version10 {
		return nil
	}
	return wire.Errorf(wire.VersionNotSupported,
		"A2A-Version %.20q is not supported here: send 1.0, or 0.3 with a JSON-RPC method of 0.3 such as message/send", version)
}
