package actions

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestAgentsGetFloatsUnlessThatRounds(t *testing.T) {
	got := sdkValue([]byte(`{"n":[1.10,-0.001,100,2E3,0,9007199254740993,1e400,1e-400,0.1234567890123456789],"s":"\u0000"}`))
	want := map[string]any{"s": "\x00", "n": []any{
		1.1, -0.001, 100.0, 2000.0, 0.0,
		json.Number("9007199254740993"), json.Number("1e400"), json.Number("1e-400"), json.Number("0.1234567890123456789"),
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
