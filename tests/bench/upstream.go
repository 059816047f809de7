package main

import (
	"context"
	"iter"
	"net/http"
	"net/http/httptest"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

const instantSkill = "instant"

// serveUpstream returns the URL of a streaming agent in this process, which answers JSON-RPC with rpc.
func serveUpstream(r *run, rpc http.Handler) string {
	routes := http.NewServeMux()
	agent := httptest.NewServer(routes)
	r.Cleanup(agent.Close)
	routes.Handle(rpcPath, rpc)
	routes.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(&a2a.AgentCard{
		Name: instantSkill, Capabilities: a2a.AgentCapabilities{Streaming: true},
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(agent.URL+rpcPath, a2a.TransportProtocolJSONRPC)},
		Skills:              []a2a.AgentSkill{{ID: instantSkill, Name: instantSkill}},
	}))
	return agent.URL
}

// measureUpstream calls a stock SDK agent directly and through Postrider in turns.
func measureUpstream(r *run) {
	agent := serveUpstream(r, a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(answerAtOnce))))
	s := startStage(r, "api", "worker", "--upstream="+agent)

	direct, through, n := s.dial(agent), s.dial(s.api.URL()), r.size(2000)
	var times samples
	for range 2 { // The first pass warms up.
		times = samples{}
		for range n {
			times.add("direct", s.timeBlockingSend(direct, instantSkill))
			times.add("through", s.timeBlockingSend(through, instantSkill))
		}
	}
	r.report("load", "%d calls each way, one at a time", n)
	for _, name := range []string{"direct", "through"} {
		r.report(name, "p50 %.2f ms, p99 %.2f ms", percentile(times[name], 50), percentile(times[name], 99))
	}
	r.report("added to the median", "%.2f ms", percentile(times["through"], 50)-percentile(times["direct"], 50))
}

func answerAtOnce(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		_ = yield(a2a.NewSubmittedTask(call, call.Message), nil) &&
			yield(a2a.NewArtifactEvent(call, call.Message.Parts...), nil) &&
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
	}
}
