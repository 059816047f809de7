package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

const (
	// receiverCommand makes this program the receiver.
	receiverCommand = "serve-receiver"
	// verifyEvery is odd, so that the sample does not fall on one event of each task.
	verifyEvery = 101

	pushToken       = "a-token-of-about-the-usual-length"
	pushCredentials = "credentials-of-about-the-usual-length"
)

// tally is what arrived since the last one was taken.
type tally struct {
	Callbacks, Verified, Bytes int
	First, Last                time.Time
	Refused                    int           // during an outage
	Back                       time.Time     // from it
	Ends                       map[int]int64 // by task number, in Unix nanoseconds
	Fault                      string
}

// receiverPlan is the receiver's argument. Tasks take turns among the principals.
type receiverPlan struct {
	CertificateFile, PublicKey string
	Principals                 []string
	Origins, DelayMilliseconds int
}

// receiver does as little as it can, since it shares the cores: it checks the
// order and secrets of all callbacks, and the signature of a sample.
type receiver struct {
	receiverPlan

	mu      sync.Mutex
	tally   tally
	reached map[int]int // the last event of each unfinished task
	// down answers 503; if returning, only once more.
	down, returning bool
}

func serveReceiver(plan string) error {
	r := &receiver{tally: tally{Ends: map[int]int64{}}, reached: map[int]int{}}
	if err := json.Unmarshal([]byte(plan), &r.receiverPlan); err != nil {
		return err
	}
	certificate, err := tls.LoadX509KeyPair(r.CertificateFile, r.CertificateFile)
	if err != nil {
		return err
	}
	origins, failed := make([]string, r.Origins), make(chan error)
	routes := http.NewServeMux()
	routes.HandleFunc("POST /hook/{task}/{last}", r.receive)
	routes.HandleFunc("POST /unordered", r.receiveUnordered)
	routes.HandleFunc("POST /tally/{tasks}", r.takeTally)
	routes.HandleFunc("POST /outage/{change}", r.changeOutage)
	routes.HandleFunc("POST /origins", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Join(origins, " ")) })
	secure := &tls.Config{Certificates: []tls.Certificate{certificate}}
	for i := range origins {
		listener, err := tls.Listen("tcp", "127.0.0.1:0", secure)
		if err != nil {
			return err
		}
		origins[i] = "https://" + listener.Addr().String()
		go func() { failed <- http.Serve(listener, routes) }()
	}
	slog.New(slog.NewTextHandler(os.Stderr, nil)).Info("ready", "url", origins[0])
	return <-failed
}

func (r *receiver) verify(task int, request *http.Request, body []byte) error {
	endpoint := rig.EndpointID(r.Principals[task%len(r.Principals)], "https://"+request.Host)
	verifier, err := standardwebhooks.NewWebhookAsymmetric(endpoint, []string{r.PublicKey})
	if err != nil {
		return err
	}
	return verifier.Verify(body, request.Header)
}

// receiveUnordered takes a peer's callback, which is one numbered event. It checks nothing.
func (r *receiver) receiveUnordered(_ http.ResponseWriter, request *http.Request) {
	body := make([]byte, max(0, request.ContentLength))
	_, _ = io.ReadFull(request.Body, body) // A broken one leaves its number missing.
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.count(body)
	r.tally.Ends[int(gjson.GetBytes(body, "number").Int())] = r.tally.Last.UnixNano()
}

func (t *tally) count(body []byte) {
	t.Callbacks++
	t.Bytes += len(body)
	if t.Last = time.Now(); t.First.IsZero() {
		t.First = t.Last
	}
}

func (r *receiver) receive(w http.ResponseWriter, request *http.Request) {
	// A number that does not parse shows as an event out of order.
	task, _ := strconv.Atoi(request.PathValue("task"))
	sequence, _ := strconv.Atoi(request.Header.Get("Postrider-Sequence"))
	body := make([]byte, max(0, request.ContentLength))
	_, err := io.ReadFull(request.Body, body)
	time.Sleep(time.Duration(r.DelayMilliseconds) * time.Millisecond)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.down {
		w.WriteHeader(http.StatusServiceUnavailable)
		r.tally.Refused++
		r.down, r.tally.Back = !r.returning, time.Now()
		return
	}
	if err == nil && r.tally.Callbacks%verifyEvery == 0 {
		err = r.verify(task, request, body)
		r.tally.Verified++
	}
	switch {
	case err != nil:
		r.tally.Fault = fmt.Sprintf("task %d, event %d: %v", task, sequence, err)
	case sequence != r.reached[task]+1:
		r.tally.Fault = fmt.Sprintf("task %d: event %d came after event %d", task, sequence, r.reached[task])
	case request.Header.Get("A2a-Notification-Token") != pushToken || request.Header.Get("Authorization") != "Bearer "+pushCredentials:
		r.tally.Fault = fmt.Sprintf("task %d, event %d: wrong token or credentials", task, sequence)
	}
	r.reached[task] = sequence
	r.tally.count(body)
	if strconv.Itoa(sequence) == request.PathValue("last") {
		r.tally.Ends[task] = r.tally.Last.UnixNano()
		delete(r.reached, task)
	}
}

// changeOutage takes "begin" or "end". An outage ends just after a request was
// refused, which is the worst moment: the wait for the next is a whole one.
func (r *receiver) changeOutage(_ http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down, r.returning = true, request.PathValue("change") == "end"
}

// takeTally answers once that many tasks have ended, or at a fault, or when
// callbacks have stopped coming.
func (r *receiver) takeTally(w http.ResponseWriter, request *http.Request) {
	tasks, _ := strconv.Atoi(request.PathValue("tasks")) // The caller checks the count.
	asked := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.tally.Ends) < tasks && r.tally.Fault == "" && min(time.Since(asked), time.Since(r.tally.Last)) < rig.Patience {
		r.mu.Unlock()
		time.Sleep(20 * time.Millisecond)
		r.mu.Lock()
	}
	_ = json.MarshalWrite(w, r.tally) // The caller fails on a broken reply.
	r.tally = tally{Ends: map[int]int64{}}
}
