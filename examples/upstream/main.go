// Command upstream is an ordinary agent on the official Go SDK's own server. It
// knows nothing of Postrider, and streams a message back in capitals, word by word.
//
//	go run ./examples/upstream
//	go run ./cmd/postrider dev --upstream http://127.0.0.1:9001
package main

import (
	"context"
	"flag"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

func shout(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		events := []a2a.Event{a2a.NewSubmittedTask(call, call.Message), a2a.NewStatusUpdateEvent(call, a2a.TaskStateWorking, nil)}
		words := strings.Fields(call.Message.Parts[0].Text())
		for i, word := range words {
			chunk := a2a.NewArtifactUpdateEvent(call, "shout", a2a.NewTextPart(strings.ToUpper(word)))
			chunk.Append, chunk.LastChunk = i > 0, i == len(words)-1
			events = append(events, chunk)
		}
		for _, event := range append(events, a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil)) {
			if !yield(event, nil) {
				return
			}
		}
	}
}

func main() {
	bind := flag.String("bind", "127.0.0.1:9001", "address to listen on")
	flag.Parse()
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	slog.Error("stopped", "error", serve(*bind))
	os.Exit(1)
}

func serve(bind string) error {
	listener, err := net.Listen("tcp", bind)
	if err != nil {
		return err
	}
	base := "http://" + listener.Addr().String()

	mux := http.NewServeMux()
	mux.Handle("/rpc", a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(shout))))
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(&a2a.AgentCard{
		Name: "Shouter", Description: "Says it again, louder.", Version: "1.0.0",
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(base+"/rpc", a2a.TransportProtocolJSONRPC)},
		Capabilities:        a2a.AgentCapabilities{Streaming: true},
		DefaultInputModes:   []string{"text/plain"}, DefaultOutputModes: []string{"text/plain"},
		Skills: []a2a.AgentSkill{{ID: "shout", Name: "Shout", Description: "Returns each word in capitals.", Tags: []string{"text"}}},
	}))
	slog.Info("ready", "url", base)
	return (&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}
