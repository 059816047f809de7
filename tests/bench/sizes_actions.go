package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

const scatterSkill = "scatter"

// actionKinds all answer with the message's parts: echo in one artifact, the others in one each.
var actionKinds = []struct{ name, skill string }{{"echo", rig.Echo}, {"go", scatterSkill}, {"http", serviceSkill}, {"a2a", upstreamSkill}}

// scatter makes an artifact of each part.
func scatter(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for _, part := range call.Message.Parts {
			if !yield(a2a.NewArtifactEvent(call, part), nil) {
				return
			}
		}
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
	}
}

// answerWithParts is scatter as an HTTP service.
func answerWithParts(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body) // A broken one leaves artifacts missing.
	w.Header().Set("Content-Type", "application/x-ndjson")
	for _, part := range gjson.GetBytes(body, "message.parts").Array() {
		fmt.Fprintf(w, `{"artifactUpdate":{"artifact":{"parts":[%s]}}}`+"\n", part.Raw)
	}
}

// streamParts is scatter as an A2A agent. The SDK's server would hide our time
// behind its own, since it copies the whole task at each event.
func streamParts(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body) // A broken one leaves artifacts missing.
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(result string, args ...any) {
		fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":1,"result":`+result+"}\n\n", args...)
	}
	send(`{"task":{"id":"t","contextId":"c","status":{"state":%q}}}`, rig.Submitted)
	for i, part := range gjson.GetBytes(body, "params.message.parts").Array() {
		send(`{"artifactUpdate":{"taskId":"t","contextId":"c","artifact":{"artifactId":"%d","parts":[%s]}}}`, i, part.Raw)
	}
	send(`{"statusUpdate":{"taskId":"t","contextId":"c","status":{"state":%q}}}`, rig.Completed)
}

func (s *survey) tabulateActions() {
	s.tabulate("actions, callbacks and commands", messageSizes, func(size int) func(column) {
		text := randomText(size)
		return func(c column) {
			for _, kind := range actionKinds {
				s.timeAction(c, "blocking send, "+kind.name, kind.skill, []rig.Object{{"text": text}})
			}
			s.timeViews(c, s.timeCallbacks(c, "send to last callback", text))
			s.timeSendCommand(c, text)
		}
	})
}

// timeAction times a blocking send, whose task must complete with as many parts. It returns the task's id.
func (s *survey) timeAction(c column, row, skill string, parts []rig.Object) string {
	result, took := s.timeCall(s.client, "SendMessage", rig.Send{Skill: skill, Parts: parts}.Params())
	got := 0
	for _, count := range result.Get("task.artifacts.#.parts.#").Array() {
		got += int(count.Int())
	}
	if status := result.Get("task.status"); got != len(parts) || status.Get("state").String() != rig.Completed {
		s.Fatalf("%s gave %d of %d parts, and %s", row, got, len(parts), status)
	}
	c.add(row, took)
	return result.Get("task.id").String()
}

// timeCallbacks returns the id of its echo task.
func (s *survey) timeCallbacks(c column, row, text string) string {
	number := s.number(1)
	body := s.encodeCall("SendMessage", rig.Send{Text: text, ReturnImmediately: true, Push: s.pushConfig(strconv.Itoa(number))}.Params())
	start := time.Now()
	reply := s.call(s.client, body)
	c.add(row, s.awaitCallbacks(1).Last.Sub(start).Seconds()*1000)
	return gjson.Get(reply, "result.task.id").String()
}
