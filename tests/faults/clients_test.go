package faults

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

const (
	// A client gives up on a request after this long, and repeats it. That is
	// less than a freeze lasts, so a thawed api finds requests done elsewhere.
	requestTimeout = 2500 * time.Millisecond
	// A client waits this long for its callbacks before it moves on, which bounds the backlog.
	callbackWait = 3 * time.Second
	retryPause   = 100 * time.Millisecond
)

// errand is one message, from its send until its log has been read.
type errand struct {
	run     *run
	dice    *rand.Rand
	task    Task
	inboxes []*inbox
}

func (e *errand) chance(percent int) bool { return e.dice.IntN(100) < percent }

// perform does what the errand's dice say.
func (e *errand) perform() {
	send, pause := rig.Send{MessageID: e.task.MessageID, Skill: "once", ReturnImmediately: true}, 0
	if e.task.Idempotent = e.chance(60); e.task.Idempotent {
		send.Skill = "again"
	}
	e.task.Chunks = 1 + e.dice.IntN(100)
	// Slow runs and slow receivers outlast a lease, so a worker that comes back finds its successor at work.
	if e.chance(6) {
		pause = 4000 / e.task.Chunks
	} else if e.chance(10) {
		send.ReturnImmediately = false
	}
	send.Text = fmt.Sprint(e.task.Chunks, " ", pause)
	inline, config := e.newConfig(true)
	send.Push = config

	if !e.send(send, e.chance(15)) {
		return
	}
	if e.chance(15) {
		e.dally(inline)
		added, config := e.newConfig(false)
		e.expectOK("CreateTaskPushNotificationConfig", rig.With(config, rig.Object{"taskId": e.id()}))
		if e.chance(30) {
			e.delete(added)
		}
	}
	if e.chance(3) {
		e.delete(inline)
	}
	if e.chance(8) {
		e.dally(inline)
		e.cancel()
	}
	if live := e.chance(10); !live && !inline.config.Doomed && !inline.settled() {
		await(inline.ended, callbackWait)
	}
	if e.chance(15) {
		send.Text = "1 0" // A repeat's input is ignored.
		e.send(send, false)
	}
	e.follow()
}

func (e *errand) id() string { return e.task.IDs[0] }

// dally waits until delivery is under way, as a rule.
func (e *errand) dally(box *inbox) {
	await(box.started, time.Duration(e.dice.IntN(1000))*time.Millisecond)
}

func await(c <-chan struct{}, limit time.Duration) {
	select {
	case <-c:
	case <-time.After(limit):
	}
}

// newConfig returns a config whose token leads the receiver to its inbox.
func (e *errand) newConfig(inline bool) (*inbox, rig.Object) {
	box := &inbox{started: make(chan struct{}), ended: make(chan struct{})}
	box.config = Config{ID: fmt.Sprint(e.task.MessageID, "-", len(e.inboxes)), Inline: inline, Doomed: e.chance(2)}
	to := e.run.receivers[e.dice.IntN(len(e.run.receivers))]
	if box.config.Doomed {
		to = e.run.dead
	} else if e.chance(6) {
		box.delay = min(5*time.Second/time.Duration(e.task.Chunks), callbackTimeout/4)
	}
	e.inboxes = append(e.inboxes, box)
	e.run.inboxes.Store(box.config.ID, box)
	return box, rig.Object{"id": box.config.ID, "token": box.config.ID, "url": fmt.Sprint(to.url, "/hook/", e.dice.IntN(8))}
}

// send reports whether the message was accepted. To race is to send it twice at once.
func (e *errand) send(send rig.Send, race bool) bool {
	replies := make([]rig.Reply, 1, 2)
	if race {
		replies = replies[:2]
	}
	var sends sync.WaitGroup
	for i := range replies {
		sends.Go(func() { replies[i] = e.run.call(i, "SendMessage", send.Params()) })
	}
	sends.Wait()
	for _, reply := range replies {
		if e.accept("SendMessage", reply) {
			e.task.IDs = append(e.task.IDs, strings.Clone(reply.Result().Get("task.id").String()))
		}
	}
	return len(e.task.IDs) > 0
}

func (e *errand) delete(box *inbox) {
	e.dally(box)
	if e.expectOK("DeleteTaskPushNotificationConfig", rig.Object{"taskId": e.id(), "id": box.config.ID}) {
		box.mu.Lock()
		defer box.mu.Unlock()
		box.config.Deleted = e.run.now()
	}
}

func (e *errand) cancel() {
	e.task.CancelAsked = true
	reply := e.run.call(0, "CancelTask", rig.Object{"id": e.id()})
	if reply.Get("error.code").Int() != int64(rig.TaskNotCancelable.Code) {
		e.task.CancelGranted = e.accept("CancelTask", reply)
	}
}

func (e *errand) expectOK(operation string, params rig.Object) bool {
	return e.accept(operation, e.run.call(0, operation, params))
}

func (e *errand) accept(operation string, reply rig.Reply) bool {
	if !reply.OK() {
		e.task.Surprises = append(e.task.Surprises, fmt.Sprint(operation, " was answered ", reply))
	}
	return reply.OK()
}

// follow reads the log to its end, from one api after another if need be.
func (e *errand) follow() {
	for turn := rand.N(2); e.run.waiting.Err() == nil; turn++ {
		if e.readStream(e.run.apis[turn%2]) {
			e.run.events.Add(int64(len(e.task.Log)))
			return
		}
		time.Sleep(retryPause)
	}
}

// readStream reports whether there is no point in another.
func (e *errand) readStream(api *rig.API) (over bool) {
	client := api.Over(e.run.t, rig.HTTPJSON).WithHeader("Last-Event-ID", strconv.Itoa(len(e.task.Log)))
	response, err := e.run.streams.Do(client.Request(e.run.waiting, "SubscribeToTask", rig.Object{"id": e.id()}))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return response.StatusCode != http.StatusServiceUnavailable && !e.accept("SubscribeToTask", rig.Reply{Status: response.StatusCode})
	}
	var seq int
	var data string
	// An event counts once its blank line has come: a killed api may leave half of one.
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		switch field, value, _ := strings.Cut(lines.Text(), ": "); {
		case field == "id":
			seq, _ = strconv.Atoi(value) // A bad id shows as 0.
		case field == "data":
			data = value
		case lines.Text() == "" && data != "":
			if gjson.Get(data, "error").Exists() {
				return false
			}
			event, _ := readEvent(seq, data)
			e.task.Log, data = append(e.task.Log, event), ""
			e.run.progress.Add(1)
			if terminal(event.State) {
				e.task.Ended, over = e.run.now(), true
			}
		}
	}
	return over
}

// call repeats a request, at the apis in turn, until one has an answer other
// than 503. Calls at one moment with different lanes begin at different apis.
func (r *run) call(lane int, operation string, params rig.Object) (reply rig.Reply) {
	for turn := lane + int(r.now().Milliseconds()/10); r.waiting.Err() == nil; turn++ {
		ctx, cancel := context.WithTimeout(r.waiting, requestTimeout)
		var err error
		reply, err = r.apis[turn%2].Try(ctx, operation, params)
		cancel()
		if err == nil && reply.Status != http.StatusServiceUnavailable {
			break
		}
		time.Sleep(retryPause)
	}
	return reply
}
