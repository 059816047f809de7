package tests

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/tidwall/gjson"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/postrider/postrider/tests/rig"
)

const (
	callersTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	callersParent = "00-" + callersTrace + "-00f067aa0ba902b7-01"
)

// spanCollector takes OTLP over HTTP or gRPC.
type spanCollector struct {
	collectorpb.UnimplementedTraceServiceServer

	mu    sync.Mutex
	spans []*tracepb.Span
	// raw is all that was exported. Protobuf leaves strings as they are.
	raw []byte
}

// newSpanCollector has the cluster's processes export to it from now on.
func newSpanCollector(t *testing.T, cluster *rig.Cluster, protocol string) *spanCollector {
	t.Helper()
	c, socket := &spanCollector{}, must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	if protocol == "grpc" {
		server := grpc.NewServer()
		collectorpb.RegisterTraceServiceServer(server, c)
		go func() { _ = server.Serve(socket) }() // It ends with Stop.
		t.Cleanup(server.Stop)
	} else {
		server := &httptest.Server{Listener: socket, Config: &http.Server{Handler: c, ReadHeaderTimeout: rig.Patience}}
		server.Start()
		t.Cleanup(server.Close)
	}
	cluster.Env = append(cluster.Env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+socket.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol)
	return c
}

func (c *spanCollector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collectorpb.ExportTraceServiceRequest
	if body, err := io.ReadAll(r.Body); err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
		w.WriteHeader(http.StatusBadRequest)
	} else if _, err := c.Export(r.Context(), &request); err != nil {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (c *spanCollector) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (_ *collectorpb.ExportTraceServiceResponse, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			c.spans = append(c.spans, scope.GetSpans()...)
		}
	}
	c.raw, err = proto.MarshalOptions{}.MarshalAppend(c.raw, request)
	return &collectorpb.ExportTraceServiceResponse{}, err
}

// after stops the processes, which then send what they have, and returns all that came.
func (c *spanCollector) after(t *testing.T, processes ...*rig.Process) (spans []*tracepb.Span, raw string) {
	t.Helper()
	for _, p := range processes {
		wantEqual(t, "the exit status", p.Terminate(), 0)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans, string(c.raw)
}

func traceparent(trace, span []byte) string { return fmt.Sprintf("00-%x-%x-01", trace, span) }

// spanAt returns the span that a traceparent names.
func spanAt(t *testing.T, spans []*tracepb.Span, parent string) *tracepb.Span {
	t.Helper()
	at := slices.IndexFunc(spans, func(s *tracepb.Span) bool {
		return strings.Contains(parent, fmt.Sprintf("-%x-%x-", s.GetTraceId(), s.GetSpanId()))
	})
	if at < 0 {
		t.Fatalf("no span is %q among %v", parent, spans)
	}
	return spans[at]
}

// spanSummary gives a span's name, its failure and the values of its attributes.
func spanSummary(span *tracepb.Span) string {
	summary := fmt.Sprintf("%s %q", span.GetName(), span.GetStatus().GetMessage())
	for _, attribute := range span.GetAttributes() {
		_, value, _ := strings.Cut(attribute.GetValue().String(), ":")
		summary += " " + strings.Trim(value, `" `)
	}
	return summary
}

func TestOneTraceFromTheSendToEachAttempt(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			cluster, secret := rig.New(t), rand.Text()
			cluster.Env = []string{"SERVICE_TOKEN=" + secret, "OTEL_SERVICE_NAME=named-by-the-operator"}
			collector := newSpanCollector(t, cluster, protocol)
			s := newServiceSceneWith(t, "skills:\n  - {id: once, http: {url: %q, headers: {X-Key: {env: SERVICE_TOKEN}}}}\n", cluster)
			s.service.Start()
			s.receiver.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
				if callback.Sequence == 1 && callback.Attempt == 1 {
					http.Error(w, secret, http.StatusBadRequest)
				}
			})

			client := s.api.WithHeader("traceparent", callersParent)
			send := rig.Send{Skill: "once", MessageID: secret, Text: secret, Push: rig.With(s.receiver.ConfigWith(secret, secret), rig.Object{"url": s.receiver.URL + "/" + secret})}
			id := client.Start(send)
			client.Start(send)
			client.Call("SendMessage", rig.Send{Skill: secret}.Params()).Refused(rig.InvalidParams)
			call := (&serviceTask{serviceScene: s, t: t, client: client, text: secret}).call(1)
			call.open(oneReply).succeed(secret)
			callbacks := s.receiver.AwaitEnd(id)
			cluster.AwaitAttempt(id, "^4 1 200")
			spans, raw := collector.after(t, s.api.Process, s.worker)

			run := spanAt(t, spans, call.header.Get("traceparent"))
			wantEqual(t, "the run", spanSummary(run), `run "" `+id+" once 1 completed")
			root := traceparent(run.GetTraceId(), run.GetParentSpanId())
			wantEqual(t, "the run's parent", spanSummary(spanAt(t, spans, root)), `send "" `+id+" once false")
			for i, callback := range callbacks {
				failure, status := "", 200
				if i == 0 {
					failure, status = "HTTP 400", 400
				}
				span := spanAt(t, spans, callback.Header.Get("traceparent"))
				wantEqual(t, "an attempt", spanSummary(span),
					fmt.Sprintf("callback %q %s %s %d %d %d", failure, id, rig.EndpointID(cluster.Principal, s.receiver.URL), callback.Sequence, callback.Attempt, status))
				wantEqual(t, "its parent", traceparent(span.GetTraceId(), span.GetParentSpanId()), root)
			}
			var sends []string
			for _, span := range spans {
				if traceparent(span.GetTraceId(), span.GetParentSpanId()) == callersParent {
					sends = append(sends, spanSummary(span))
				}
			}
			wantEqual(t, "the spans under the caller's", strings.Join(sends, ", "), fmt.Sprintf(`send "" %s once false, send "" %[1]s once true, send "not stored"`, id))
			wantEqual(t, "spans: three sends, a run and five attempts", len(spans), 9)
			wantEqual(t, "the service is named", strings.Contains(raw, "named-by-the-operator"), true)
			for _, private := range []string{secret, cluster.Token, call.Get("reportToken").String()} {
				wantEqual(t, "a span holds "+private, reveals(raw, private), false)
			}
		})
	}
}

func TestAnAttemptThatAShutdownCutsShortHasItsSpan(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	collector := newSpanCollector(t, cluster, "http/protobuf")
	api, worker, receiver := cluster.StartAPI(), cluster.StartWorker(), cluster.NewReceiver()
	receiver.Hold(func(rig.Callback) bool { return true })
	held := receiver.Await(api.Start(rig.Send{Push: receiver.Config()}), 1)[0]
	spans, _ := collector.after(t, worker)
	wantEqual(t, "the span", spanSummary(spanAt(t, spans, held.Header.Get("traceparent"))), `callback "cut short by the worker"`)
}

func TestTracingIsOffUnlessAskedFor(t *testing.T) {
	t.Parallel()
	for _, variable := range []string{"", "OTEL_SDK_DISABLED=true", "OTEL_TRACES_EXPORTER=none"} {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			cluster, collector := rig.New(t, "--log-level=debug"), &spanCollector{}
			if variable != "" {
				cluster.Env = []string{variable}
				collector = newSpanCollector(t, cluster, "http/protobuf")
			}
			server, receiver := cluster.Connect(cluster.Launch("postrider serve")), cluster.NewReceiver()
			for _, callback := range receiver.AwaitEnd(server.WithHeader("traceparent", callersParent).Start(rig.Send{Push: receiver.Config()})) {
				wantEqual(t, "a callback's traceparent", callback.Header.Get("traceparent"), "")
			}
			_, raw := collector.after(t, server.Process)
			wantEqual(t, "what was exported", raw, "")
			wantEqual(t, "the log speaks of traces", strings.Contains(server.Log(), "trace"), false)
		})
	}
}

func TestAMistakeInTheOTELVariablesStopsTheStart(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	newSpanCollector(t, cluster, "http/protobuf")
	good := slices.Clip(cluster.Env)
	for _, mistake := range []string{
		"OTEL_TRACES_EXPORTER=zipkin", "OTEL_EXPORTER_OTLP_PROTOCOL=http", "OTEL_RESOURCE_ATTRIBUTES=team", strings.Replace(good[0], "http://", "", 1),
	} {
		cluster.Env = slices.Concat(good, []string{mistake})
		name, _, _ := strings.Cut(mistake, "=")
		wantRefusal(t, cluster.Launch("api"), name)
	}
}

func TestLogsLeadFromARequestToItsTaskAndTrace(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, "--log-level=debug", "--log-format=json").WithAgent()
	newSpanCollector(t, cluster, "http/protobuf")
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
	cluster.StartWorker()
	send := rig.Steps("error on purpose")
	send.Push = receiver.Config()
	reply := api.WithHeader("traceparent", callersParent).Call("SendMessage", send.Params())
	id := reply.Result().Get("task.id").String()

	for message, want := range map[string]string{
		"accepted":      fmt.Sprintf(`[%q,%q,%q]`, id, callersTrace, reply.Header.Get("X-Request-Id")),
		"run":           fmt.Sprintf(`[%q,%q]`, id, callersTrace),
		"attempt":       fmt.Sprintf(`[%q,%q]`, id, callersTrace),
		"a task failed": fmt.Sprintf(`[%q]`, id),
	} {
		var line gjson.Result
		rig.Eventually(t, "the log has "+message, func() bool {
			line = gjson.Get(cluster.Logs(), fmt.Sprintf(`..#(msg==%q)`, message))
			return line.Exists()
		})
		wantEqual(t, "the ids of "+message, line.Get("[task,trace_id,request_id]").Raw, want)
	}
}

func TestLogsLeadFromAGRPCSendToItsTask(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, withGRPC, "--log-level=debug")
	api := cluster.StartAPI()
	var trailer metadata.MD
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+cluster.Token)
	reply := must(a2apb.NewA2AServiceClient(grpcConnection(t, api)).SendMessage(ctx, &a2apb.SendMessageRequest{
		Message:       &a2apb.Message{MessageId: "m", Role: a2apb.Role_ROLE_USER, Parts: []*a2apb.Part{{Content: &a2apb.Part_Text{Text: "a"}}}},
		Configuration: &a2apb.SendMessageConfiguration{ReturnImmediately: true},
	}, grpc.Trailer(&trailer)))(t)

	ids := trailer.Get("x-request-id")
	if len(ids) != 1 {
		t.Fatalf("want one request id, got the trailer %v", trailer)
	}
	line := regexp.MustCompile("accepted.* task=" + reply.GetTask().GetId() + ".* request_id=" + ids[0])
	rig.Eventually(t, "the log has both ids on one line", func() bool { return line.MatchString(api.Log()) })
}
