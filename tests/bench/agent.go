package main

import (
	"context"
	"fmt"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/postrider/postrider"
	"github.com/postrider/postrider/tests/rig"
)

const (
	agentAPICommand    = "serve-api"
	agentWorkerCommand = "serve-worker"

	askSkill    = "ask"
	chunksSkill = "chunks"
)

// agentRoles are the commands that make this program a Postrider with executors of its own.
var agentRoles = map[string]func(postrider.Executors){agentAPICommand: postrider.API, agentWorkerCommand: postrider.Worker}

// newAgentStage runs an api and a worker that have the executors, and no receiver.
func newAgentStage(r *run) *stage {
	return startStage(r, "./tests/bench "+agentAPICommand, "./tests/bench "+agentWorkerCommand)
}

func serveAgent() {
	role := agentRoles[os.Args[1]]
	os.Args = slices.Delete(os.Args, 1, 2)
	role(postrider.Executors{
		askSkill: a2asrv.AgentExecutorFunc(ask), chunksSkill: a2asrv.AgentExecutorFunc(emitChunks), scatterSkill: a2asrv.AgentExecutorFunc(scatter),
	})
}

// ask leaves its task waiting for input.
func ask(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired, nil), nil)
	}
}

// askForChunks returns the params of a send for n chunks, with a pause before each.
func askForChunks(n int, pause time.Duration) rig.Object {
	return rig.Send{Skill: chunksSkill, Text: fmt.Sprintf("%d %d", n, pause)}.Params()
}

// emitChunks appends to one artifact. Each chunk is the time of its emit, in Unix nanoseconds.
func emitChunks(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		var n int
		var pause time.Duration
		if _, err := fmt.Sscan(call.Message.Parts[0].Text(), &n, &pause); err != nil {
			yield(nil, err)
			return
		}
		for i := range n {
			time.Sleep(pause)
			chunk := a2a.NewArtifactUpdateEvent(call, "answer", a2a.NewTextPart(fmt.Sprint(time.Now().UnixNano())))
			chunk.Append, chunk.LastChunk = i > 0, i == n-1
			if !yield(chunk, nil) {
				return
			}
		}
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
	}
}
