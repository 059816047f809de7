package rig

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Binding is a way to reach the A2A operations.
type Binding string

// The JSON bindings.
const (
	JSONRPC  Binding = "JSONRPC"
	HTTPJSON Binding = "HTTP+JSON"
)

// Bindings lists them, for tests that must hold on each.
var Bindings = []Binding{JSONRPC, HTTPJSON}

// routes says where HTTP+JSON has each operation. A {name} is filled from the params.
var routes = map[string]string{
	"SendMessage":                      "POST /message:send",
	"SendStreamingMessage":             "POST /message:stream",
	"GetTask":                          "GET /tasks/{id}",
	"ListTasks":                        "GET /tasks",
	"CancelTask":                       "POST /tasks/{id}:cancel",
	"SubscribeToTask":                  "GET /tasks/{id}:subscribe",
	"CreateTaskPushNotificationConfig": "POST /tasks/{taskId}/pushNotificationConfigs",
	"GetTaskPushNotificationConfig":    "GET /tasks/{taskId}/pushNotificationConfigs/{id}",
	"ListTaskPushNotificationConfigs":  "GET /tasks/{taskId}/pushNotificationConfigs",
	"DeleteTaskPushNotificationConfig": "DELETE /tasks/{taskId}/pushNotificationConfigs/{id}",
	"GetExtendedAgentCard":             "GET /extendedAgentCard",
}

// Client calls one api. It never decodes JSON into Go numbers, so a test sees
// what was on the wire. It is safe for concurrent use: Over and the With
// methods return changed copies.
type Client struct {
	t       T
	base    func() string
	http    *http.Client
	header  http.Header
	binding Binding
}

// NewClient returns a JSON-RPC client for the server at the URL that base returns.
func NewClient(t T, base func() string, token string) *Client {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}, Timeout: Patience}
	t.Cleanup(client.CloseIdleConnections)
	header := http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}}
	return (&Client{t: t, base: base, http: client, header: header, binding: JSONRPC}).WithToken(token)
}

// Over returns a client for another binding that reports to t, a subtest as a rule.
func (c *Client) Over(t T, binding Binding) *Client {
	changed := *c
	changed.t, changed.binding = t, binding
	return &changed
}

// Binding returns the binding that the client speaks.
func (c *Client) Binding() Binding { return c.binding }

// WithHeader returns a client that sends this header, or leaves it out if value is empty.
func (c *Client) WithHeader(name, value string) *Client {
	changed := *c
	changed.header = c.header.Clone()
	changed.header.Del(name)
	if value != "" {
		changed.header.Set(name, value)
	}
	return &changed
}

// WithToken returns a client with another bearer token.
func (c *Client) WithToken(token string) *Client {
	return c.WithHeader("Authorization", "Bearer "+token)
}

// Call runs an A2A operation over the client's binding. An error reply does not
// fail the test, but getting no reply does.
func (c *Client) Call(operation string, params Object) Reply {
	c.t.Helper()
	reply, err := c.Try(context.Background(), operation, params)
	Check(c.t, err)
	return reply
}

// Try is [Client.Call] for a request that may get no reply.
func (c *Client) Try(ctx context.Context, operation string, params Object) (Reply, error) {
	c.t.Helper()
	reply, err := c.exchange(c.Request(ctx, operation, params))
	reply.binding = c.binding
	return reply, err
}

// Request returns the HTTP request that [Client.Call] would send.
func (c *Client) Request(ctx context.Context, operation string, params Object) *http.Request {
	c.t.Helper()
	if c.binding == JSONRPC {
		call := Object{"jsonrpc": "2.0", "id": 1, "method": operation, "params": params}
		return c.request(ctx, http.MethodPost, "/a2a/v1", c.encode(call))
	}
	method, path, _ := strings.Cut(routes[operation], " ")
	rest, query := maps.Clone(params), url.Values{}
	for name, value := range params {
		if slot := "{" + name + "}"; strings.Contains(path, slot) {
			path = strings.Replace(path, slot, url.PathEscape(fmt.Sprint(value)), 1)
			delete(rest, name)
		} else {
			query.Set(name, fmt.Sprint(value))
		}
	}
	if method == http.MethodPost {
		return c.request(ctx, method, "/a2a/v1"+path, c.encode(rest))
	}
	return c.request(ctx, method, strings.TrimSuffix("/a2a/v1"+path+"?"+query.Encode(), "?"), nil)
}

// Do sends body, as it is, to a path of the server.
func (c *Client) Do(method, path, body string) Reply {
	c.t.Helper()
	reply, err := c.exchange(c.request(context.Background(), method, path, []byte(body)))
	Check(c.t, err)
	return reply
}

func (c *Client) encode(value Object) []byte {
	c.t.Helper()
	body, err := json.Marshal(value, jsontext.PreserveRawStrings(true))
	Check(c.t, err)
	return body
}

func (c *Client) request(ctx context.Context, method, path string, body []byte) *http.Request {
	c.t.Helper()
	request, err := http.NewRequestWithContext(ctx, method, c.base()+path, bytes.NewReader(body))
	Check(c.t, err)
	request.Header = c.header.Clone()
	return request
}

func (c *Client) exchange(request *http.Request) (Reply, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Reply{t: c.t, binding: HTTPJSON, Status: response.StatusCode, Header: response.Header, Body: string(body)}, err
}

// Reply is a server's answer.
type Reply struct {
	Status int
	Header http.Header
	Body   string

	t       T
	binding Binding
}

// Refusal is an A2A error, as the two JSON bindings spell it.
type Refusal struct {
	Code   int    // of JSON-RPC
	Status int    // of HTTP+JSON
	Reason string // in the ErrorInfo, for the errors that A2A itself defines
}

// The refusals of the A2A specification, section 5.4.
var (
	InvalidParams           = Refusal{-32602, http.StatusBadRequest, ""}
	TaskNotFound            = Refusal{-32001, http.StatusNotFound, "TASK_NOT_FOUND"}
	TaskNotCancelable       = Refusal{-32002, http.StatusBadRequest, "TASK_NOT_CANCELABLE"}
	PushNotSupported        = Refusal{-32003, http.StatusBadRequest, "PUSH_NOTIFICATION_NOT_SUPPORTED"}
	UnsupportedOperation    = Refusal{-32004, http.StatusBadRequest, "UNSUPPORTED_OPERATION"}
	ContentTypeNotSupported = Refusal{-32005, http.StatusBadRequest, "CONTENT_TYPE_NOT_SUPPORTED"}
	VersionNotSupported     = Refusal{-32009, http.StatusBadRequest, "VERSION_NOT_SUPPORTED"}
)

// String gives the status and the start of the body.
func (r Reply) String() string { return fmt.Sprintf("HTTP %d %.2000s", r.Status, r.Body) }

// Get reads a gjson path, such as "error.code", from the whole body.
func (r Reply) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

// OK reports whether the call succeeded.
func (r Reply) OK() bool {
	return r.Status/100 == 2 && (r.binding != JSONRPC || r.Get("result").Exists() && !r.Get("error").Exists())
}

// Result returns the operation's result, whatever the binding, and stops the
// test if the call failed.
func (r Reply) Result() gjson.Result {
	r.t.Helper()
	if !r.OK() {
		r.t.Fatalf("want success, got %s", r)
	}
	if r.binding == JSONRPC {
		return r.Get("result")
	}
	return gjson.Parse(r.Body)
}

// Refused fails the test unless the reply is this error and mentions each of
// the words, in any case.
func (r Reply) Refused(want Refusal, words ...string) {
	r.t.Helper()
	status, code := want.Status, want.Status
	if r.binding == JSONRPC {
		status, code = http.StatusOK, want.Code
	}
	if r.Status != status || r.Get("error.code").Int() != int64(code) {
		r.t.Errorf("want HTTP %d with error %d, got %s", status, code, r)
		return
	}
	for _, word := range append(words, want.Reason) {
		if !strings.Contains(strings.ToLower(r.Get("error").Raw), strings.ToLower(word)) {
			r.t.Errorf("want an error that mentions %q, got %s", word, r)
		}
	}
}
