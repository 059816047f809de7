package tests

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/tests/rig"
)

// messageWith returns the params of a good send, with members of its message replaced.
func messageWith(members rig.Object) rig.Object {
	params := rig.Send{ReturnImmediately: true}.Params()
	message, _ := params["message"].(rig.Object)
	return rig.With(params, rig.Object{"message": rig.With(message, members)})
}

func TestBadRequestsStoreNothing(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api := cluster.StartAPI()

	onEachBinding(t, api, func(t *testing.T, client *rig.Client) {
		for _, test := range []struct {
			field string
			value any
		}{
			{"parts", jsontext.Value(`[null]`)},
			{"parts", jsontext.Value(`[]`)},
			{"parts", jsontext.Value(`[{}]`)},
			{"parts", jsontext.Value(`"text"`)},
			{"parts", jsontext.Value(`[{"text":"a","raw":"YQ=="}]`)},
			{"parts", jsontext.Value(`[{"raw":"not base64!"}]`)},
			{"role", "banana"},
			{"messageId", ""},
			{"messageId", 7},
			{"messageId", "a\x00b"},
			{"messageId", strings.Repeat("m", 257)},
			{"contextId", strings.Repeat("c", 257)},
			{"metadata", jsontext.Value(`[]`)},
		} {
			client.Call("SendMessage", messageWith(rig.Object{test.field: test.value})).Refused(rig.InvalidParams, test.field)
		}
		client.Call("SendMessage", rig.Object{}).Refused(rig.InvalidParams, "message")
		client.Call("GetTask", rig.Object{"id": "any", "historyLength": -1}).Refused(rig.InvalidParams, "historyLength")
		client.WithHeader("Content-Type", "text/plain").Call("SendMessage", messageWith(nil)).Refused(rig.ContentTypeNotSupported)
		client.WithHeader("A2A-Version", "2.0").Call("SendMessage", messageWith(nil)).Refused(rig.VersionNotSupported)

		deep := jsontext.Value(strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200))
		if reply := client.Call("SendMessage", messageWith(rig.Object{"metadata": deep})); reply.OK() || !strings.Contains(reply.Body, "128") {
			t.Errorf("deep nesting: want a refusal that names the limit, got %s", reply)
		}
	})

	for body, code := range map[string]int64{
		`{"jsonrpc":"2.0","id":1,`:                      -32700,
		`{"jsonrpc":"1.0","id":1,"method":"GetTask"}`:   -32600,
		`{"jsonrpc":"2.0","id":1}`:                      -32600,
		`{"jsonrpc":"2.0","id":1,"method":"MakeToast"}`: -32601,
	} {
		wantEqual(t, body, api.Do(http.MethodPost, "/a2a/v1", body).Get("error.code").Int(), code)
	}
	wantEqual(t, "broken JSON over HTTP+JSON", api.Do(http.MethodPost, "/a2a/v1/message:send", "{").Status, http.StatusBadRequest)

	for _, table := range []string{"tasks", "events", "push_configs", "river_job"} {
		wantEqual(t, "rows in "+table, cluster.Count(table), 0)
	}
}

func TestABodyThatNeverComesDoesNotHoldUpTheAnswerOrTheConnection(t *testing.T) {
	t.Parallel()
	api := rig.New(t).StartAPI(withMetrics)
	admin := consoleAddress.FindStringSubmatch(api.Log())[1]
	waiting := map[net.Conn]string{}
	for head, status := range map[string]string{
		"POST /a2a/v1 HTTP/1.1\r\nContent-Length: 100":        "401",
		"POST /a2a/v1 HTTP/1.1\r\nTransfer-Encoding: chunked": "401",
		"POST /nowhere HTTP/1.1\r\nContent-Length: 100":       "404",
		"GET /healthz HTTP/1.1\r\nContent-Length: 100":        "200",
		"GET /metrics HTTP/1.1\r\nContent-Length: 100":        "200",
	} {
		url := api.URL()
		if strings.Contains(head, "/metrics") {
			url = admin
		}
		conn := must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))(t)
		t.Cleanup(func() { _ = conn.Close() })
		rig.Check(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
		must(io.WriteString(conn, head+"\r\nHost: localhost\r\n\r\n"))(t)
		waiting[conn] = status
	}
	for conn, status := range waiting {
		if reply, err := io.ReadAll(conn); err != nil || !strings.HasPrefix(string(reply), "HTTP/1.1 "+status) {
			t.Errorf("want %s and a closed connection, got %q, %v", status, reply, err)
		}
	}
}

func TestUnusualRequestsAreAccepted(t *testing.T) {
	t.Parallel()
	_, api, _ := startPair(t)

	onEachBinding(t, api, func(t *testing.T, client *rig.Client) {
		for part, want := range map[string]string{
			`{"data":null}`:                          `{"data":null}`,
			`{"text":""}`:                            `{"text":""}`,
			`{"raw":"-_8"}`:                          `{"raw":"+/8="}`,
			`{"text":"a","novel":1}`:                 `{"text":"a"}`,
			`{"text":"a","media_type":"text/plain"}`: `{"text":"a","mediaType":"text/plain"}`,
		} {
			task := client.Send(rig.Send{Parts: []jsontext.Value{jsontext.Value(part)}})
			wantSameJSON(t, "the echo of "+part, task.Get("artifacts.0.parts.0"), want)
		}
		client.Call("SendMessage", messageWith(rig.Object{"role": "user", "novel": true})).Result()
		client.Call("SendMessage", rig.Object{
			"message":       rig.Object{"message_id": t.Name(), "role": "ROLE_USER", "parts": []rig.Object{{"text": "a"}}},
			"configuration": rig.Object{"return_immediately": true},
		}).Result()
		for _, contentType := range []string{"application/json; charset=utf-8", "application/a2a+json"} {
			client.WithHeader("Content-Type", contentType).Send(rig.Send{})
		}
		for _, version := range []string{"", "1.0.1"} {
			client.WithHeader("A2A-Version", version).Send(rig.Send{})
		}
	})

	for _, path := range []string{"/a2a", "/aip/v1/a2a"} {
		reply := api.Do(http.MethodPost, path, `{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":"none"}}`)
		wantEqual(t, "GetTask at "+path, reply.Get("error.code").Int(), int64(rig.TaskNotFound.Code))
	}
}
