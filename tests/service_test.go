package tests

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

// The ways in which a service answers. A stream's is its media type.
const (
	oneReply     = "one reply"
	ndjsonStream = "application/x-ndjson"
	sseStream    = "text/event-stream"
	detached     = "detached"
)

var serviceForms = []string{oneReply, ndjsonStream, sseStream, detached}

// serviceSkills are all run by one service, whose URL is the argument.
const serviceSkills = `skills:
  - {id: once, http: &service {url: %q}}
  - {id: again, http: *service, idempotent: true}
  - {id: brief, http: *service, timeout: 3s}
`

// puppetService is the service behind http actions. It answers each request
// as the test then tells it to, and fails the test on a bad signature.
type puppetService struct {
	*httptest.Server

	mu    sync.Mutex
	calls []*serviceCall
}

// newPuppetService returns a service that has an address, but is not started.
func newPuppetService(t *testing.T, cluster *rig.Cluster) *puppetService {
	t.Helper()
	s := &puppetService{Server: httptest.NewUnstartedServer(nil)}
	verifier, err := standardwebhooks.NewWebhookAsymmetric(rig.EndpointID("postrider", s.origin()), []string{rig.Signer(t, cluster.Seed).PublicKey()})
	rig.Check(t, err)
	s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		if err := verifier.Verify(body, request.Header); err != nil {
			t.Errorf("a request to the service does not verify: %v", err)
		}
		call := &serviceCall{Result: gjson.ParseBytes(body), header: request.Header, acts: make(chan func(http.ResponseWriter), 16), over: request.Context().Done()}
		s.mu.Lock()
		s.calls = append(s.calls, call)
		s.mu.Unlock()
		call.serve(w)
	})
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *puppetService) origin() string { return "http://" + s.Listener.Addr().String() }

// callsWith returns the requests so far for the message with this text.
func (s *puppetService) callsWith(text string) []*serviceCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c *serviceCall) bool { return c.Get("message.parts.0.text").String() != text })
}

// serviceCall is one request, whose answer is still open.
type serviceCall struct {
	gjson.Result
	header http.Header
	acts   chan func(http.ResponseWriter)
	over   <-chan struct{}
	form   string
	// reporter has the call's report token.
	reporter *rig.Client
}

func (c *serviceCall) serve(w http.ResponseWriter) {
	for {
		select {
		case act, open := <-c.acts:
			if !open {
				return
			}
			act(w)
			_ = http.NewResponseController(w).Flush() // The worker may have hung up.
		case <-c.over:
			return
		}
	}
}

func (c *serviceCall) begin(status int, contentType string) {
	c.acts <- func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}
}

func (c *serviceCall) write(text string) {
	c.acts <- func(w http.ResponseWriter) { _, _ = io.WriteString(w, text) }
}

func (c *serviceCall) answer(status int, contentType, body string) {
	c.begin(status, contentType)
	c.write(body)
	close(c.acts)
}

// breakOff drops the connection, as a service that crashes does.
func (c *serviceCall) breakOff() { c.acts <- func(http.ResponseWriter) { panic(http.ErrAbortHandler) } }

// open starts an answer in one of the forms.
func (c *serviceCall) open(form string) *serviceCall {
	switch c.form = form; form {
	case detached:
		c.answer(http.StatusAccepted, "", "")
	case ndjsonStream, sseStream:
		c.begin(http.StatusOK, form)
	}
	return c
}

// emit sends an item in the form of the answer. One reply has no way to.
func (c *serviceCall) emit(item string) {
	switch c.form {
	case detached:
		c.report(item).Result()
	case ndjsonStream:
		c.write(item + "\r\n\r\n")
	case sseStream:
		c.write(": comment\r\nevent: item\r\ndata: " + strings.Replace(item, ":", ":\r\ndata:", 1) + "\r\n\r\n")
	}
}

// succeed gives the text as an artifact, and ends the answer.
func (c *serviceCall) succeed(text string) {
	c.emit(chunkItem(text))
	switch c.form {
	case oneReply:
		c.answer(http.StatusOK, "text/plain", text)
	case detached:
		c.emit(statusItem(rig.Completed, "done"))
	default:
		close(c.acts)
	}
}

func (c *serviceCall) report(body string) rig.Reply {
	return c.reporter.Do(http.MethodPost, "/api/v1/reports", body)
}

func (c *serviceCall) awaitHangUp(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "the service's request is over", func() bool {
		select {
		case <-c.over:
			return true
		default:
			return false
		}
	})
}

func chunkItem(text string) string {
	return fmt.Sprintf(`{"artifactUpdate":{"append":true,"artifact":{"artifactId":"answer","parts":[{"text":%q}]}}}`, text)
}

func statusItem(state, text string) string {
	return fmt.Sprintf(`{"statusUpdate":{"status":{"state":%q,"message":{"parts":[{"text":%q}]}}}}`, state, text)
}

// serviceScene is an api and a worker with serviceSkills, their service and a receiver.
type serviceScene struct {
	cluster  *rig.Cluster
	api      *rig.API
	worker   *rig.Process
	service  *puppetService
	receiver *rig.Receiver
}

func newServiceScene(t *testing.T, flags ...string) *serviceScene {
	t.Helper()
	s := newServiceSceneWith(t, serviceSkills, rig.New(t, flags...))
	s.service.Start()
	return s
}

// newServiceSceneWith leaves the service unstarted.
func newServiceSceneWith(t *testing.T, skills string, cluster *rig.Cluster) *serviceScene {
	t.Helper()
	service := newPuppetService(t, cluster)
	file := "--actions=" + rig.WriteFile(t, fmt.Sprintf(skills, service.origin()+"/run"))
	return &serviceScene{cluster, cluster.StartAPI(file), cluster.StartWorker(file), service, cluster.NewReceiver()}
}

// serviceTask is a task that a stream and a webhook both follow.
type serviceTask struct {
	*serviceScene
	t        *testing.T
	client   *rig.Client
	id, text string
	stream   *rig.Stream
	seen     rig.Events
}

func (s *serviceScene) start(t *testing.T, skill string) *serviceTask {
	t.Helper()
	task := &serviceTask{serviceScene: s, t: t, client: s.api.Over(t, rig.HTTPJSON), text: rand.Text()}
	task.stream = task.client.Stream(rig.Send{Skill: skill, Text: task.text, Push: s.receiver.Config()})
	task.id = task.take(1).Get("task.id").String()
	return task
}

// call waits for the nth request for the task's latest message.
func (k *serviceTask) call(n int) *serviceCall {
	k.t.Helper()
	rig.Eventually(k.t, fmt.Sprintf("the service has request %d", n), func() bool { return len(k.service.callsWith(k.text)) >= n })
	call := k.service.callsWith(k.text)[n-1]
	call.reporter = k.client.WithToken(call.Get("reportToken").String())
	return call
}

// take waits for n more events on the stream, and returns the last.
func (k *serviceTask) take(n int) rig.Event {
	k.t.Helper()
	k.seen = append(k.seen, k.stream.Take(n)...)
	return k.seen[len(k.seen)-1]
}

// resume opens a stream that carries on from the last event seen.
func (k *serviceTask) resume() {
	k.t.Helper()
	k.stream.Close()
	k.stream = k.client.After(k.seen[len(k.seen)-1].ID).Subscribe(k.id)
}

// followUp answers a task that waits for input.
func (k *serviceTask) followUp(skill string) {
	k.t.Helper()
	k.text = rand.Text()
	k.client.Start(rig.Send{Skill: skill, TaskID: k.id, Text: k.text})
	k.resume()
}

func (k *serviceTask) awaitDetached() {
	k.t.Helper()
	rig.Eventually(k.t, "no worker holds the task", func() bool {
		return k.cluster.Count("tasks WHERE id = $1 AND phase = 'detached' AND holder IS NULL", k.id) == 1
	})
}

// wantLog waits for the end, checks that the stream and the webhook both had
// events of these kinds, and returns the task.
func (k *serviceTask) wantLog(kinds string) gjson.Result {
	k.t.Helper()
	k.seen = append(k.seen, k.stream.Rest()...)
	var want rig.Events
	for i, kind := range strings.Fields(kinds) {
		want = append(want, rig.Event{ID: i + 1, Kind: kind})
	}
	wantEqual(k.t, "the stream", k.seen.String(), want.String())
	pushed := k.receiver.AwaitEnd(k.id).Firsts()
	wantEqual(k.t, "the callbacks", strings.Join(pushed.Kinds(), " "), kinds)
	for i := 1; i < min(len(pushed), len(k.seen)); i++ {
		wantEqual(k.t, "a callback, against its event", pushed[i].Body, k.seen[i].Raw)
	}
	return k.client.Task(k.id)
}

func (k *serviceTask) wantStarts(n int) {
	k.t.Helper()
	wantEqual(k.t, "requests to the service", len(k.service.callsWith(k.text)), n)
}

// wantArtifactTexts takes the texts of all parts of all artifacts, as a JSON list.
func wantArtifactTexts(t *testing.T, task gjson.Result, texts string) {
	t.Helper()
	wantEqual(t, "the artifacts", task.Get("artifacts.#.parts.#.text|@flatten").Raw, texts)
}
