package main

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// slowRun leaves the suite time to subscribe to a task that is still working.
const slowRun = 4 * time.Second

// agent acts out the scenario that the start of a message's id names.
type agent struct{}

func (agent) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if strings.HasPrefix(call.Message.ID, "test-resubscribe-message-id") {
			select {
			case <-time.After(slowRun):
			case <-ctx.Done():
				return
			}
		}
		for _, event := range scenario(call) {
			if !yield(event, nil) {
				return
			}
		}
	}
}

// Cancel has nothing to undo.
func (agent) Cancel(context.Context, *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(func(a2a.Event, error) bool) {}
}

// scenario leaves out the first task and its working status, which are the server's.
func scenario(call *a2asrv.ExecutorContext) []a2a.Event {
	named := func(prefix string) bool { return strings.HasPrefix(call.Message.ID, "tck-"+prefix) }
	say := func(text string) *a2a.Message {
		return a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(text))
	}
	completed := a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil)

	switch {
	case named("message-response"):
		return []a2a.Event{say("Direct message response")}
	case named("input-required"):
		return []a2a.Event{a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired, nil)}
	case named("reject-task"):
		return []a2a.Event{a2a.NewStatusUpdateEvent(call, a2a.TaskStateRejected, say("rejected"))}
	case named("stream-002"):
		return []a2a.Event{completed}
	case named("stream-artifact-chunked"):
		first := a2a.NewArtifactEvent(call, a2a.NewTextPart("chunk-1 "))
		last := a2a.NewArtifactUpdateEvent(call, first.Artifact.ID, a2a.NewTextPart("chunk-2"))
		last.LastChunk = true
		return []a2a.Event{first, last, completed}
	}
	for _, artifact := range artifacts {
		if named(artifact.prefix) {
			return []a2a.Event{a2a.NewArtifactEvent(call, artifact.part), completed}
		}
	}
	completed.Status.Message = say("Hello from TCK")
	return []a2a.Event{completed}
}

// artifacts are the scenarios that complete with one artifact. The first match wins.
var artifacts = []struct {
	prefix string
	part   *a2a.Part
}{
	{"artifact-text", a2a.NewTextPart("Generated text content")},
	{"artifact-data", a2a.NewDataPart(map[string]any{"key": "value", "count": 42})},
	{"artifact-file-url", textFile(a2a.URL("https://example.com/output.txt"))},
	{"artifact-file", textFile(a2a.Raw("a file"))},
	{"stream-001", a2a.NewTextPart("Stream hello from TCK")},
	{"stream-003", a2a.NewTextPart("Stream task lifecycle")},
	{"stream-ordering-001", a2a.NewTextPart("Ordered output")},
	{"stream-artifact-text", a2a.NewTextPart("Streamed text content")},
	{"stream-artifact-file", textFile(a2a.Raw("a file"))},
}

func textFile(content a2a.PartContent) *a2a.Part {
	return &a2a.Part{Content: content, Filename: "output.txt", MediaType: "text/plain"}
}
