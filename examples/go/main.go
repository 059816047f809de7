// Command go is Postrider with one skill of its own, "shout".
package main

import (
	"context"
	"iter"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/postrider/postrider"
)

func shout(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		loud := strings.ToUpper(call.Message.Parts[0].Text())
		yield(a2a.NewArtifactEvent(call, a2a.NewTextPart(loud)), nil)
	}
}

func main() {
	postrider.Serve(postrider.Executors{"shout": a2asrv.AgentExecutorFunc(shout)})
}
