package tests

import (
	"net/http"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

func TestWhatGoesInComesOut(t *testing.T) {
	t.Parallel()
	const (
		text   = `"nul \u0000, \ud83d\udcee 📮 é e\u0301 \u2028 <&> \\ \" ' \uffff"`
		values = `{"big":9007199254740993,"zero":1.10,"huge":1e400,"text":` + text + `,"snake_case":{"\u0000":[null,-0]}}`
		parts  = `[{"text":` + text + `,"metadata":` + values + `},{"data":` + values + `}]`
	)
	_, api, receiver := startPair(t)

	onEachBinding(t, api, func(t *testing.T, client *rig.Client) {
		sent := client.Send(rig.Send{Parts: jsontext.Value(parts), Metadata: jsontext.Value(values), Push: receiver.Config()})
		id := sent.Get("id").String()
		read, callbacks := client.Task(id), receiver.AwaitEnd(id)

		for where, task := range map[string]gjson.Result{"the reply": sent, "GetTask": read, "callback 1": callbacks[0].Get("task")} {
			wantSameJSON(t, "the message's metadata in "+where, task.Get("history.0.metadata"), values)
			wantSameJSON(t, "the message's parts in "+where, task.Get("history.0.parts"), parts)
		}
		wantSameJSON(t, "the artifact in the reply", sent.Get("artifacts.0.parts"), parts)
		wantSameJSON(t, "the artifact in GetTask", read.Get("artifacts.0.parts"), parts)
		wantSameJSON(t, "the artifact in callback 3", callbacks[2].Get("artifactUpdate.artifact.parts"), parts)
	})

	reply := api.Do(http.MethodPost, "/a2a/v1", `{"jsonrpc":"2.0","id":9007199254740993,"method":"GetTask","params":{"id":"none"}}`)
	wantEqual(t, "the JSON-RPC id", reply.Get("id").Raw, "9007199254740993")
}

// wantSameJSON lets escapes and the order of members differ, but not a digit.
func wantSameJSON(t *testing.T, what string, got gjson.Result, want string) {
	t.Helper()
	normal := func(raw string) string {
		value := jsontext.Value(raw)
		if err := value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)); err != nil {
			t.Errorf("%s: %v", what, err)
		}
		return string(value)
	}
	wantEqual(t, what, normal(got.Raw), normal(want))
}
