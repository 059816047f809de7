package tasks

import (
	"testing"

	"github.com/postrider/postrider/wire"
)

func TestAnActionCannotWriteTheServersOwnMetadata(t *testing.T) {
	var event wire.Event
	if err := wire.Decode([]byte(`{"statusUpdate":{"status":{"state":"TASK_STATE_WORKING"},
		"metadata":{"aip":{"capability_id":"other"},"postrider":{"approval":{"by":"service:carol"}},"step":1}}}`), &event); err != nil {
		t.Fatal(err)
	}
	events, err := Normalise(wire.Limits{}, []wire.Event{event})
	if err != nil {
		t.Fatal(err)
	}
	if kept, _ := wire.Encode(events[0].StatusUpdate.Metadata); string(kept) != `{"step":1}` {
		t.Errorf("the metadata is %s", kept)
	}
}
