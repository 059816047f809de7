package rig

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"
)

// EchoLog is the [Callback.Kind] of each event of an echo or health task.
var EchoLog = []string{"task", "working", "artifact", "completed"}

// EndpointID is what a signature is bound to. It is worked out here as a
// receiver's author would, and shares no code with the product.
func EndpointID(principal, origin string) string {
	sum := sha256.Sum256([]byte(principal + "\n" + origin))
	return "ep_" + hex.EncodeToString(sum[:16])
}

// Callback is one request that reached a [Receiver].
type Callback struct {
	At     time.Time
	Path   string
	Header http.Header
	Body   string

	ID                       string // the webhook-id
	Sequence, Fence, Attempt int
	TaskID                   string
	// Kind is "task", "message", "artifact", or a status update's state, such as "working".
	Kind string
	// Invalid is why the stock library refused the signature, or nil.
	Invalid error
}

// Get reads a gjson path from the body.
func (c Callback) Get(path string) gjson.Result { return gjson.Get(c.Body, path) }

// Ends reports whether the callback tells of a terminal state.
func (c Callback) Ends() bool {
	return slices.Contains([]string{"completed", "failed", "canceled", "rejected"}, shortState(c.Get("*.status.state")))
}

// String sums the callback up.
func (c Callback) String() string {
	return fmt.Sprintf("%d:%s(fence %d, attempt %d)", c.Sequence, c.Kind, c.Fence, c.Attempt)
}

func shortState(state gjson.Result) string {
	return strings.ToLower(strings.TrimPrefix(state.String(), "TASK_STATE_"))
}

func readCallback(request *http.Request, body string) Callback {
	number := func(header string) int {
		n, _ := strconv.Atoi(request.Header.Get(header)) // A bad header shows as 0.
		return n
	}
	c := Callback{
		At: time.Now(), Path: request.URL.Path, Header: request.Header, Body: body,
		ID:       request.Header.Get("webhook-id"),
		Sequence: number("Postrider-Sequence"), Fence: number("Postrider-Fence"), Attempt: number("Postrider-Attempt"),
	}
	c.Kind, c.TaskID = kindOf(gjson.Parse(body)), cmp.Or(c.Get("task.id").String(), c.Get("*.taskId").String())
	return c
}

func kindOf(event gjson.Result) string {
	switch {
	case event.Get("task").Exists():
		return "task"
	case event.Get("artifactUpdate").Exists():
		return "artifact"
	case event.Get("message").Exists():
		return "message"
	}
	return shortState(event.Get("statusUpdate.status.state"))
}

// Callbacks are in order of arrival.
type Callbacks []Callback

// Where returns the callbacks that keep accepts.
func (cs Callbacks) Where(keep func(Callback) bool) Callbacks {
	return slices.DeleteFunc(slices.Clone(cs), func(c Callback) bool { return !keep(c) })
}

// Firsts drops repeats by webhook-id, as a receiver should.
func (cs Callbacks) Firsts() Callbacks {
	seen := map[string]int{}
	return cs.Where(func(c Callback) bool {
		seen[c.ID]++
		return seen[c.ID] == 1
	})
}

// Kinds returns the kind of each callback.
func (cs Callbacks) Kinds() []string {
	kinds := make([]string, len(cs))
	for i, c := range cs {
		kinds[i] = c.Kind
	}
	return kinds
}

// Script answers a callback that has been recorded. Writing nothing answers
// 200. One that blocks must return once the request's context is done.
type Script func(w http.ResponseWriter, request *http.Request, callback Callback)

// Receiver is an HTTPS webhook receiver that records what arrives. A callback
// that does not verify with the stock Standard Webhooks library fails the test.
type Receiver struct {
	// URL is the receiver's origin.
	URL string

	t         T
	principal string

	mu       sync.Mutex
	verifier *standardwebhooks.WebhookAsymmetric
	lenient  bool
	script   Script
	all      Callbacks
	byTask   map[string]Callbacks
}

// NewReceiver starts a receiver that belongs to the cluster's principal.
func (c *Cluster) NewReceiver() *Receiver {
	c.t.Helper()
	return c.NewReceiverFor(c.Principal)
}

// NewReceiverFor starts a receiver that belongs to another principal.
func (c *Cluster) NewReceiverFor(principal string) *Receiver {
	c.t.Helper()
	r := &Receiver{t: c.t, principal: principal, byTask: map[string]Callbacks{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	server.TLS = c.TLS.Clone()
	server.TLS.NextProtos = []string{"http/1.1"}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // Killed workers break off handshakes.
	server.StartTLS()
	c.t.Cleanup(func() {
		_ = server.Config.Close() // Ends the requests that scripts are holding.
		server.Close()
	})
	r.URL = server.URL
	r.Trust(Signer(c.t, c.Seed).PublicKey())
	return r
}

// Trust replaces the keys ("whpk_…") that the receiver verifies with.
func (r *Receiver) Trust(keys ...string) {
	r.t.Helper()
	verifier, err := standardwebhooks.NewWebhookAsymmetric(EndpointID(r.principal, r.URL), keys)
	Check(r.t, err)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.verifier = verifier
}

// ExpectInvalid lets callbacks that do not verify be recorded without failing the test.
func (r *Receiver) ExpectInvalid() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lenient = true
}

// Answer sets how callbacks are answered from now on. nil answers 200.
func (r *Receiver) Answer(script Script) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.script = script
}

// Status is the script that always answers with the status.
func Status(status int) Script {
	return func(w http.ResponseWriter, _ *http.Request, _ Callback) { w.WriteHeader(status) }
}

// Hold leaves the callbacks that match unanswered until release is called or
// their sender goes away. Then they get 200, like all others.
func (r *Receiver) Hold(match func(Callback) bool) (release func()) {
	released := make(chan struct{})
	r.Answer(func(_ http.ResponseWriter, request *http.Request, callback Callback) {
		if match(callback) {
			select {
			case <-released:
			case <-request.Context().Done():
			}
		}
	})
	return sync.OnceFunc(func() { close(released) })
}

// Config returns a push config, with no secrets, that points at the receiver.
func (r *Receiver) Config() Object { return Object{"url": r.URL + "/hook"} }

// ConfigWith returns a push config with a token and bearer credentials.
func (r *Receiver) ConfigWith(token, credentials string) Object {
	return With(r.Config(), Object{"token": token, "authentication": Object{"scheme": "Bearer", "credentials": credentials}})
}

func (r *Receiver) serve(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // The sender died part way, so nothing arrived.
	}
	callback := readCallback(request, string(body))
	r.mu.Lock()
	verifier, lenient := r.verifier, r.lenient
	r.mu.Unlock()
	if callback.Invalid = verifier.Verify(body, request.Header); callback.Invalid != nil && !lenient {
		r.t.Errorf("callback %s does not verify: %v", callback, callback.Invalid)
	}

	r.mu.Lock()
	r.all = append(r.all, callback)
	r.byTask[callback.TaskID] = append(r.byTask[callback.TaskID], callback)
	script := r.script
	r.mu.Unlock()
	if script != nil {
		script(w, request, callback)
	}
}

// All returns every callback so far, repeats included.
func (r *Receiver) All() Callbacks {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.all)
}

// Of returns a task's callbacks so far, repeats included.
func (r *Receiver) Of(taskID string) Callbacks {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.byTask[taskID])
}

// Await waits until at least n callbacks of a task have arrived, and returns them all.
func (r *Receiver) Await(taskID string, n int) Callbacks {
	r.t.Helper()
	Eventually(r.t, fmt.Sprintf("task %s has %d callbacks", taskID, n), func() bool { return len(r.Of(taskID)) >= n })
	return r.Of(taskID)
}

// AwaitEnd waits until a task's terminal state has arrived, and returns all its callbacks.
func (r *Receiver) AwaitEnd(taskID string) Callbacks {
	r.t.Helper()
	Eventually(r.t, "the end of task "+taskID+" arrives", func() bool { return slices.ContainsFunc(r.Of(taskID), Callback.Ends) })
	return r.Of(taskID)
}

// AwaitLog waits for the end of a task with one config here, and fails the test
// unless the first arrivals are events 1, 2, 3… of these kinds (any, if nil)
// and each repeat has the same bytes. It returns the number of repeats.
func (r *Receiver) AwaitLog(taskID string, kinds []string) (repeats int) {
	r.t.Helper()
	all := r.AwaitEnd(taskID)
	firsts := all.Firsts()
	if kinds != nil && !slices.Equal(firsts.Kinds(), kinds) {
		r.t.Errorf("task %s: want %v, got %v", taskID, kinds, all)
	}
	for i, first := range firsts {
		if first.Sequence != i+1 {
			r.t.Errorf("task %s: events are out of order: %v", taskID, all)
		}
		if slices.ContainsFunc(all, func(c Callback) bool { return c.ID == first.ID && c.Body != first.Body }) {
			r.t.Errorf("task %s: event %d was repeated with other bytes", taskID, first.Sequence)
		}
	}
	return len(all) - len(firsts)
}
