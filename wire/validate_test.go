package wire_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/postrider/postrider/wire"
)

var limits = wire.Limits{Depth: 16, IDBytes: 16, URLBytes: 32, CredentialBytes: 16}

func withParts(parts string) string {
	return `{"message":{"messageId":"m","role":"ROLE_USER","parts":` + parts + `}}`
}

func readSend(body []byte) (*wire.SendRequest, error) {
	request := new(wire.SendRequest)
	if err := limits.CheckDepth(body); err != nil {
		return nil, err
	}
	if err := wire.Decode(body, request); err != nil {
		return nil, err
	}
	return request, limits.CheckSend(request)
}

// wantField wants invalid params that name field, or no error if it is empty.
func wantField(t *testing.T, input string, err error, field string) {
	t.Helper()
	refusal, refused := errors.AsType[*wire.Error](err)
	if field == "" && err != nil || field != "" && (!refused || refusal.Reason != wire.InvalidParams || refusal.Field != field) {
		t.Errorf("%s: got %#v, want a fault in %q", input, err, field)
	}
}

// refusedSends maps a request to the field at fault.
var refusedSends = map[string]string{
	`{}`:                                     "message",
	`[]`:                                     "the request",
	`{"message":{},"message":{}}`:            "message",
	`{"message":{"role":"banana"}}`:          "message.role",
	`{"message":{"role":{}}}`:                "message.role",
	`{"message":{"role":"user"}}`:            "message.messageId",
	withParts(`[]`):                          "message.parts",
	withParts(`{}`):                          "message.parts",
	withParts(`[null]`):                      "message.parts[0]",
	withParts(`[{"text":"a","url":"b"}]`):    "message.parts[0]",
	withParts(`[{"text":""},{"text":1}]`):    "message.parts[1].text",
	withParts(`[{"raw":"*"}]`):               "message.parts[0].raw",
	withParts(`[{"url":""}]`):                "message.parts[0].url",
	withParts(`[{"text":""}],"taskId":"\n"`): "message.taskId",
	withParts(`[{"text":""}],"contextId":"12345678901234567"`): "message.contextId",
	`{"configuration":{"historyLength":1.5}}`:                  "configuration.historyLength",
}

// acceptedSends maps a request to how it is stored.
var acceptedSends = map[string]string{
	"\ufeff" + `{"message":{"message_id":"m","role":1,"parts":[{"text":""}],"new":1}}` + "\r\n": withParts(`[{"text":""}]`),
	withParts(`[{"data":null}]`):                              withParts(`[{"data":null}]`),
	withParts(`[{"text":"a","data":null}]`):                   withParts(`[{"text":"a"}]`),
	withParts(`[{"raw":"-_8"}]`):                              withParts(`[{"raw":"+/8="}]`),
	withParts(`[{"data":[9007199254740993, 1.10,"\u0000"]}]`): withParts(`[{"data":[9007199254740993,1.10,"\u0000"]}]`),
}

func TestSendValidation(t *testing.T) {
	t.Parallel()
	for body, field := range refusedSends {
		_, err := readSend([]byte(body))
		wantField(t, body, err, field)
	}
	for body, want := range acceptedSends {
		request, err := readSend([]byte(body))
		if got, _ := wire.Encode(request); err != nil || string(got) != want {
			t.Errorf("%s: got %s and %v, want %s", body, got, err, want)
		}
	}
}

func TestPushConfigValidation(t *testing.T) {
	t.Parallel()
	for body, field := range map[string]string{
		`{"url":"u","authentication":{"scheme":"ApiKey","credentials":"k"}}`: "",
		`{"url":"u","authentication":{}}`:                                    "",
		`{}`:                                                                 "url",
		`{"url":"` + strings.Repeat("u", 33) + `"}`:                          "url",
		`{"url":"u","token":"a\r\nb"}`:                                       "token",
		`{"url":"u","token":"12345678901234567"}`:                            "token",
		`{"url":"u","authentication":{"scheme":"a\nb"}}`:                     "authentication.scheme",
		`{"url":"u","authentication":{"scheme":"a","credentials":"b "}}`:     "authentication.credentials",
	} {
		var config wire.PushConfig
		if err := wire.Decode([]byte(body), &config); err != nil {
			t.Fatal(err)
		}
		wantField(t, body, limits.CheckPushConfig("", &config), field)
	}
}

func TestListValidation(t *testing.T) {
	t.Parallel()
	for body, field := range map[string]string{
		`{"page_size":"100","status":2}`: "", `{"status":"TASK_STATE_UNSPECIFIED"}`: "",
		`{"pageSize":0}`: "pageSize", `{"pageSize":101}`: "pageSize", `{"pageSize":1e10}`: "pageSize",
		`{"status":"BOGUS"}`: "status", `{"status":9}`: "status", `{"historyLength":-1}`: "historyLength",
		`{"statusTimestampAfter":"today"}`: "statusTimestampAfter",
	} {
		var request wire.ListTasksRequest
		err := wire.Decode([]byte(body), &request)
		_, sizeErr := wire.PageSize(request.PageSize)
		_, stateErr := wire.StateFilter(request.Status)
		wantField(t, body, errors.Join(err, sizeErr, stateErr, wire.CheckHistoryLength("historyLength", request.HistoryLength)), field)
	}
}

func TestDepthCountsNestingOnly(t *testing.T) {
	t.Parallel()
	nested := func(depth int) string { return strings.Repeat("[", depth) + `"[{"` + strings.Repeat("]", depth) }
	if at, over := limits.CheckDepth([]byte(nested(16))), limits.CheckDepth([]byte(nested(17))); at != nil || over == nil {
		t.Errorf("got %v at the limit and %v over it", at, over)
	}
}

// A request is refused in words for its caller, or else is stored in a form
// that reads back the same and fits on one line of a stream.
func FuzzSend(f *testing.F) {
	for _, seeds := range []map[string]string{refusedSends, acceptedSends} {
		for body := range seeds {
			f.Add([]byte(body))
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, other := range []any{new(wire.ListTasksRequest), new(wire.TaskRequest), new(wire.PushConfig), new(wire.ListPushConfigsRequest)} {
			if err := wire.Decode(body, other); err != nil && !errors.As(err, new(*wire.Error)) {
				t.Fatalf("%T: an internal error: %v", other, err)
			}
		}
		request, err := readSend(body)
		if errors.As(err, new(*wire.Error)) {
			return
		}
		stored, encodeErr := wire.Encode(request)
		reread, readErr := readSend(stored)
		again, _ := wire.Encode(reread)
		if err := errors.Join(err, encodeErr, readErr); err != nil || !bytes.Equal(stored, again) || bytes.ContainsAny(stored, "\r\n") {
			t.Fatalf("stored %s, read back %s: %v", stored, again, err)
		}
	})
}
