package v03_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/postrider/postrider/wire"
	"github.com/postrider/postrider/wire/v03"
)

func TestEventsConvertBothWays(t *testing.T) {
	t.Parallel()
	const ids = `"taskId":"t","contextId":"c",`
	conversions := map[string]string{
		`{"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_WORKING","timestamp":"2027-01-02T03:04:05.006Z"},"metadata":{"n":1.10}}}`: `{"kind":"task","id":"t","contextId":"c","status":{"state":"working","timestamp":"2027-01-02T03:04:05.006Z"},"metadata":{"n":1.10}}`,
		`{"statusUpdate":{` + ids + `"status":{"state":"TASK_STATE_INPUT_REQUIRED"}}}`:                                                             `{"kind":"status-update",` + ids + `"status":{"state":"input-required"},"final":true}`,
		`{"artifactUpdate":{` + ids + `"artifact":{"artifactId":"a","parts":[{"text":"x"}]},"append":true,"lastChunk":true}}`:                      `{"kind":"artifact-update",` + ids + `"artifact":{"artifactId":"a","parts":[{"kind":"text","text":"x"}]},"append":true,"lastChunk":true}`,
	}
	for current, old := range map[string]string{
		`{"text":""}`:                     `{"kind":"text","text":""}`,
		`{"data":{"n":9007199254740993}}`: `{"kind":"data","data":{"n":9007199254740993}}`,
		`{"data":null}`:                   `{"kind":"data","data":{"value":null},"metadata":{"data_part_compat":true}}`,
		`{"url":"u"}`:                     `{"kind":"file","file":{"uri":"u"}}`,
		`{"raw":"","filename":"f","mediaType":"a/b"}`: `{"kind":"file","file":{"bytes":"","name":"f","mimeType":"a/b"}}`,
	} {
		conversions[`{"message":{"messageId":"m","role":"ROLE_AGENT","parts":[`+current+`]}}`] = `{"kind":"message","messageId":"m","role":"agent","parts":[` + old + `]}`
	}
	for current, old := range conversions {
		if got, err := v03.ConvertEvent([]byte(current), true); err != nil || string(got) != old {
			t.Errorf("got %s and %v, want %s", got, err, old)
		}
		event, final, err := v03.DecodeEvent([]byte(old))
		if got, _ := wire.Encode(event); err != nil || string(got) != current || final != (event.StatusUpdate != nil) {
			t.Errorf("got %s, final %t and %v, want %s", got, final, err, current)
		}
	}
}

const (
	message    = `"message":{"kind":"message","messageId":"m","role":"user","parts":[{"kind":"text","text":"x"}]}`
	pushConfig = `"pushNotificationConfig":{"url":"u","authentication":{"schemes":["Bearer","Basic"],"credentials":"k"}}`
)

func TestSendBlocksUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	for blocking, immediate := range map[string]bool{``: false, `"blocking":true,`: false, `"blocking":false,`: true} {
		var request wire.SendRequest
		if err := v03.DecodeParams([]byte(`{`+message+`,"configuration":{`+blocking+pushConfig+`}}`), &request); err != nil {
			t.Fatal(err)
		}
		got := request.Configuration
		if got.ReturnImmediately != immediate || !got.PushConfig.V03 || *got.PushConfig.Authentication != (wire.Authentication{Scheme: "Bearer", Credentials: "k"}) {
			t.Errorf("with %q: got %+v and %+v", blocking, got, got.PushConfig)
		}
	}
}

// Params are refused in words for their caller, or else keep their 0.3 form
// through a round trip.
func FuzzParams(f *testing.F) {
	for _, seed := range []string{
		`{` + message + `,"configuration":{"blocking":false,"historyLength":"2",` + pushConfig + `}}`, `{"taskId":"t",` + pushConfig + `}`,
		`{"message":{"messageId":"m","role":"user","parts":[{"file":{"bytes":"-_8"}},{"data":{"value":[1.10]},"metadata":{"data_part_compat":true}}]}}`,
		`{"message":{"parts":[null]}}`, `{"id":"t","pushNotificationConfigId":"c"}`, `{"status":"working"}`, `{"message":null}`, `[`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, request := range []any{new(wire.SendRequest), new(wire.PushConfig), new(wire.PushConfigRequest), new(wire.ListPushConfigsRequest), new(wire.ListTasksRequest), new(wire.TaskRequest)} {
			if err := v03.DecodeParams(body, request); err != nil && !errors.As(err, new(*wire.Error)) {
				t.Fatalf("%T: an internal error: %v", request, err)
			}
		}
		var first, second wire.SendRequest
		if v03.DecodeParams(body, &first) != nil || (wire.Limits{IDBytes: 256}).CheckSend(&first) != nil {
			return
		}
		encoded, encodeErr := v03.EncodeSend(&first)
		decodeErr := v03.DecodeParams(encoded, &second)
		again, _ := v03.EncodeSend(&second)
		if err := errors.Join(encodeErr, decodeErr); err != nil || !bytes.Equal(encoded, again) {
			t.Fatalf("encoded %s, then %s: %v", encoded, again, err)
		}
	})
}
