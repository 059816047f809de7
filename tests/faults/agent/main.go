// Command agent is Postrider with the fault suite's executor, "count". It runs
// as "agent api" or "agent worker", and notes each start of a run in the file
// that FAULTS_JOURNAL names.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/postrider/postrider"
)

func main() {
	journal, err := os.OpenFile(os.Getenv("FAULTS_JOURNAL"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil || len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: FAULTS_JOURNAL=FILE agent api|worker [flags]")
		os.Exit(2)
	}
	role := postrider.Worker
	if os.Args[1] == "api" {
		role = postrider.API
	}
	os.Args = slices.Delete(os.Args, 1, 2)
	role(postrider.Executors{"count": count{journal}})
}

// count reads its message as "CHUNKS MILLISECONDS", and appends that many parts
// to one artifact with that pause after each. A part reads "RUN INDEX", where
// RUN is new at each start, so the output of two runs cannot pass for one's.
type count struct{ journal *os.File }

func (c count) Execute(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		run := rand.Text()[:8]
		var chunks, pause int
		_, err := fmt.Fprintln(c.journal, call.Message.ID, run)
		if err == nil {
			_, err = fmt.Sscan(call.Message.Parts[0].Text(), &chunks, &pause)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		for i := range chunks {
			event := a2a.NewArtifactEvent(call, a2a.NewTextPart(fmt.Sprint(run, " ", i)))
			event.Artifact.ID, event.Append, event.LastChunk = "chunks", i > 0, i == chunks-1
			if !yield(event, nil) {
				return
			}
			time.Sleep(time.Duration(pause) * time.Millisecond)
		}
	}
}

func (count) Cancel(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCanceled, nil), nil)
	}
}
