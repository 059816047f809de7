package tests

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/postrider/postrider/tests/rig"
)

// upstreamKind is a way in which an agent may speak.
type upstreamKind struct {
	version, binding string
	streaming        bool
}

var upstreamKinds = map[string]upstreamKind{
	"streaming": {"1.0", "JSONRPC", true}, "polled": {"1.0", "JSONRPC", false},
	"0.3 streaming": {"0.3", "JSONRPC", true}, "0.3 polled": {"0.3", "JSONRPC", false},
	"HTTP+JSON streaming": {"1.0", "HTTP+JSON", true}, "HTTP+JSON polled": {"1.0", "HTTP+JSON", false},
}

// upstreamAgent runs on the official SDK's server. A message's words are its
// steps: ask, authorize, repeat, fail, reply, refuse, say:TEXT, wait:NAME, or else a chunk of the artifact.
type upstreamAgent struct {
	*httptest.Server
	t *testing.T

	mu sync.Mutex
	// requests holds the headers and body of each.
	requests []string
	messages []*a2asrv.ExecutorContext
	canceled []a2a.TaskID
	ended    []a2a.TaskID
	gates    map[string]chan struct{}
	// intercept may answer a request in the SDK's place.
	intercept func(w http.ResponseWriter, r *http.Request, body string) bool
}

func newUpstreamAgent(t *testing.T, kind upstreamKind) *upstreamAgent {
	agent := &upstreamAgent{t: t, gates: map[string]chan struct{}{}}
	handler := a2asrv.NewHandler(agent, a2asrv.WithLogger(slog.New(slog.DiscardHandler)))
	// Like many a card, it names a port that only works on the agent's own machine.
	const stated = "http://127.0.0.1:1/a2a"
	reach := fmt.Sprintf(`"supportedInterfaces": [{"url": %q, "protocolBinding": %q, "protocolVersion": "1.0"}]`, stated, kind.binding)
	mux := http.NewServeMux()
	switch {
	case kind.version == "0.3":
		reach = fmt.Sprintf(`"url": %q, "protocolVersion": "0.3.0"`, stated)
		mux.Handle("POST /a2a", a2av0.NewJSONRPCHandler(handler))
	case kind.binding == "JSONRPC":
		mux.Handle("POST /a2a", a2asrv.NewJSONRPCHandler(handler))
	default:
		mux.Handle("/a2a/", http.StripPrefix("/a2a", a2asrv.NewRESTHandler(handler)))
	}
	mux.HandleFunc("GET /.well-known/agent-card.json", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"name": "Steps", %s, "capabilities": {"streaming": %t}, "skills": [{"id": "steps"}, {"id": "other"}]}`, reach, kind.streaming)
	})
	agent.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		agent.mu.Lock()
		agent.requests = append(agent.requests, fmt.Sprint(r.URL.Path, r.Header, string(body)))
		intercept := agent.intercept
		agent.mu.Unlock()
		if intercept == nil || !intercept(w, r, string(body)) {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(agent.Close)
	return agent
}

func (a *upstreamAgent) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	a.mu.Lock()
	a.messages = append(a.messages, call)
	a.mu.Unlock()
	say := func(text string) *a2a.Message { return a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text)) }
	return func(yield func(a2a.Event, error) bool) {
		steps := strings.Fields(call.Message.Parts[0].Text())
		if steps[0] == "reply" {
			yield(say("at once"), nil)
			return
		}
		if steps[0] == "refuse" {
			yield(nil, fmt.Errorf("name a colour: %w", a2a.ErrInvalidParams))
			return
		}
		// After a follow-up the task goes on showing its question, until the next status.
		begun := call.StoredTask != nil && len(call.StoredTask.Artifacts) > 0
		going := call.StoredTask != nil || yield(a2a.NewSubmittedTask(call, call.Message), nil)
		for i := 0; going && i < len(steps); i++ {
			switch step, name, _ := strings.Cut(steps[i], ":"); step {
			case "ask":
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired, say("which?")), nil)
				return
			case "authorize": // the credential comes out of band, so the steps go on
				going = yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateAuthRequired, say("sign in")), nil)
			case "repeat":
				yield(call.StoredTask, nil)
				return
			case "say":
				going = yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateWorking, say(name)), nil)
			case "fail":
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateFailed, say("out of paper")), nil)
				return
			case "wait":
				select {
				case <-a.gate(name):
				case <-ctx.Done():
					return
				case <-a.t.Context().Done():
					yield(nil, errors.New("the test has ended"))
					return
				}
			default:
				chunk := a2a.NewArtifactUpdateEvent(call, "out", a2a.NewTextPart(step))
				chunk.Append, begun = begun, true
				going = yield(chunk, nil)
			}
		}
		if going {
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
		}
	}
}

func (a *upstreamAgent) Cancel(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.canceled = append(a.canceled, call.TaskID)
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCanceled, nil), nil)
	}
}

// Cleanup notes the end of an execution, by which time its last state is stored.
func (a *upstreamAgent) Cleanup(_ context.Context, call *a2asrv.ExecutorContext, _ a2a.SendMessageResult, _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ended = append(a.ended, call.TaskID)
}

func (a *upstreamAgent) gate(name string) chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.gates[name] == nil {
		a.gates[name] = make(chan struct{})
	}
	return a.gates[name]
}

// got returns each call of the agent with this text.
func (a *upstreamAgent) got(text string) []*a2asrv.ExecutorContext {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.messages), func(call *a2asrv.ExecutorContext) bool { return call.Message.Parts[0].Text() != text })
}

// once returns the only call of the agent with this text.
func (a *upstreamAgent) once(t *testing.T, text string) *a2asrv.ExecutorContext {
	t.Helper()
	calls := a.got(text)
	if len(calls) != 1 {
		t.Fatalf("the agent got %q %d times, want once", text, len(calls))
	}
	return calls[0]
}

func (a *upstreamAgent) awaitCancel(t *testing.T, text string) {
	t.Helper()
	a.await(t, "canceled", &a.canceled, text)
}

// await waits until the task that began with text is among tasks.
func (a *upstreamAgent) await(t *testing.T, what string, tasks *[]a2a.TaskID, text string) {
	t.Helper()
	rig.Eventually(t, "the agent's task is "+what, func() bool {
		calls := a.got(text)
		a.mu.Lock()
		defer a.mu.Unlock()
		return len(calls) == 1 && slices.Contains(*tasks, calls[0].TaskID)
	})
}

// count returns the number of requests that hold text.
func (a *upstreamAgent) count(text string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(a.requests), func(request string) bool { return !strings.Contains(request, text) }))
}

func (a *upstreamAgent) setIntercept(intercept func(http.ResponseWriter, *http.Request, string) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.intercept = intercept
}
