package faults

import (
	"fmt"
	"hash/maphash"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

// verifyOneIn samples signatures, which cost more than the rest of a callback.
const verifyOneIn = 16

// mood is how a receiver answers.
type mood int32

const (
	healthy mood = iota
	failing
	hanging
	// flapping receivers refuse some requests, and drop others once handled.
	flapping
)

// receiver keeps a few numbers of each callback, where the rig's keeps all of it.
type receiver struct {
	run      *run
	url      string
	verifier *standardwebhooks.WebhookAsymmetric
	mood     atomic.Int32
	requests atomic.Int64
}

// inbox is a config's record while it is being written.
type inbox struct {
	// delay makes the receiver slow for this config, so that it is held when a fault strikes.
	delay time.Duration
	// started and ended are closed when any event has come, and when a terminal one was acknowledged.
	started, ended chan struct{}

	mu     sync.Mutex
	config Config
	taskID string
}

func (r *run) newReceiver() *receiver {
	rec := &receiver{run: r}
	rec.url = r.cluster.Serve(rec)
	var err error
	rec.verifier, err = standardwebhooks.NewWebhookAsymmetric(
		rig.EndpointID(r.cluster.Principal, rec.url), []string{rig.Signer(r.t, r.cluster.Seed).PublicKey()})
	rig.Check(r.t, err)
	return rec
}

func (rec *receiver) set(m mood) { rec.mood.Store(int32(m)) }

func (rec *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // The sender died part way, so nothing arrived.
	}
	token := request.Header.Get("A2A-Notification-Token")
	found, ok := rec.run.inboxes.Load(token)
	if !ok {
		rec.run.t.Errorf("a callback came with the unknown token %q", token)
		return
	}
	box, now, luck := found.(*inbox), mood(rec.mood.Load()), rand.N(10)
	acked := now == healthy || now == flapping && luck >= 2
	forged := rec.requests.Add(1)%verifyOneIn == 0 && rec.verifier.Verify(body, request.Header) != nil
	box.record(rec.run, request.Header, string(body), Arrival{Acked: acked, Forged: forged})

	switch {
	case now == hanging:
		<-request.Context().Done()
		panic(http.ErrAbortHandler)
	case now == flapping && luck == 2:
		panic(http.ErrAbortHandler)
	case !acked:
		if luck == 0 {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		time.Sleep(box.delay)
	}
}

func (b *inbox) record(r *run, header http.Header, body string, arrival Arrival) {
	seq, _ := strconv.Atoi(header.Get("Postrider-Sequence")) // A bad header shows as 0.
	fence, _ := strconv.Atoi(header.Get("Postrider-Fence"))
	prefix, numbered := strings.CutSuffix(header.Get("webhook-id"), fmt.Sprint("_", seq))
	event, taskID := readEvent(seq, body)
	arrival.Seq, arrival.Fence, arrival.Body, arrival.Prefix = event.Seq, int32(fence), event.Body, hash(prefix)

	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.config.Arrivals) == 0 {
		b.taskID = strings.Clone(taskID)
		if event.Kind == Snapshot {
			b.config.Opening = new(event.View)
		}
		close(b.started)
	}
	arrival.At, arrival.Forged = r.now(), arrival.Forged || !numbered || taskID != b.taskID
	b.config.Arrivals = append(b.config.Arrivals, arrival)
	if arrival.Acked && terminal(event.State) && !closed(b.ended) {
		close(b.ended)
	}
	if arrival.Acked {
		r.progress.Add(1)
	}
}

// settled reports whether the config is owed nothing more.
func (b *inbox) settled() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.config.Deleted > 0 || closed(b.ended)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

var hashSeed = maphash.MakeSeed()

func hash(text string) uint64 { return maphash.String(hashSeed, text) }

// shared returns text without a tie to the body that it was cut from.
func shared(text string) string { return unique.Make(text).Value() }

// readEvent sums up a StreamResponse. Its Kind is 0 if body is something else.
func readEvent(seq int, body string) (event Event, taskID string) {
	event = Event{Seq: int32(seq), Body: hash(body)}
	if update := gjson.Get(body, "artifactUpdate"); update.Exists() {
		event.Kind = Chunk
		event.Run, event.Chunks = readChunk(update.Get("artifact.parts.0.text").String())
		return event, update.Get("taskId").String()
	}
	if update := gjson.Get(body, "statusUpdate"); update.Exists() {
		event.Kind, event.State = Status, shared(update.Get("status.state").String())
		event.Unknown = strings.Contains(update.Get("status.message").Raw, "outcome is unknown")
		return event, update.Get("taskId").String()
	}
	task := gjson.Get(body, "task")
	if task.Exists() {
		event.Kind, event.View = Snapshot, readTask(task)
	}
	return event, task.Get("id").String()
}

func readTask(task gjson.Result) View {
	view := View{State: shared(task.Get("status.state").String())}
	for _, part := range task.Get("artifacts.#.parts|@flatten").Array() {
		run, chunks := readChunk(part.Get("text").String())
		if chunks != view.Chunks+1 || chunks > 1 && run != view.Run {
			return View{State: view.State, Chunks: -1}
		}
		view.Run, view.Chunks = run, chunks
	}
	return view
}

// readChunk returns the run that made a part, and how many it had made by then.
func readChunk(text string) (run string, chunks int) {
	run, number, _ := strings.Cut(text, " ")
	index, err := strconv.Atoi(number)
	if err != nil {
		return "", -1
	}
	return shared(run), index + 1
}
