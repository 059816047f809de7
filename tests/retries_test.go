package tests

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

// failFirst answers the first n attempts at event 1 with fail.
func failFirst(n int, fail rig.Script) rig.Script {
	return func(w http.ResponseWriter, request *http.Request, callback rig.Callback) {
		if callback.Sequence == 1 && callback.Attempt <= n {
			fail(w, request, callback)
		}
	}
}

func attemptsOf(callbacks rig.Callbacks) (text string) {
	for _, callback := range callbacks {
		text += fmt.Sprintf("%d.%d ", callback.Sequence, callback.Attempt)
	}
	return text
}

func TestWhatAReceiverAnswers(t *testing.T) {
	t.Parallel()
	cluster, shared, _ := startPair(t, "--callback-timeout=3s")
	run := func(name string, test func(t *testing.T, api *rig.Client, receiver *rig.Receiver)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, shared.Over(t, rig.JSONRPC), cluster.NewReceiver())
		})
	}

	run("a rejected event comes again and holds back the next", func(t *testing.T, api *rig.Client, receiver *rig.Receiver) {
		receiver.Answer(failFirst(2, rig.Status(http.StatusInternalServerError)))
		id := api.Start(rig.Send{Push: receiver.Config()})
		wantDelivered(t, receiver, 2, id)
		callbacks := receiver.Of(id)
		wantEqual(t, "event.attempt", attemptsOf(callbacks), "1.1 1.2 1.3 2.1 3.1 4.1 ")
		if stamp := callbacks[0].Header.Get("webhook-timestamp"); stamp == callbacks[2].Header.Get("webhook-timestamp") {
			t.Errorf("the third attempt still has the timestamp %s", stamp)
		}
	})

	for name, fail := range map[string]rig.Script{
		"a hang":               func(_ http.ResponseWriter, request *http.Request, _ rig.Callback) { <-request.Context().Done() },
		"a dropped connection": func(http.ResponseWriter, *http.Request, rig.Callback) { panic(http.ErrAbortHandler) },
		"a 404":                rig.Status(http.StatusNotFound),
	} {
		run(name+" is retried", func(t *testing.T, api *rig.Client, receiver *rig.Receiver) {
			receiver.Answer(failFirst(1, fail))
			id := api.Start(rig.Send{Push: receiver.Config()})
			wantEqual(t, "event.attempt", attemptsOf(receiver.AwaitEnd(id)), "1.1 1.2 2.1 3.1 4.1 ")
		})
	}

	run("a redirect is a failed attempt", func(t *testing.T, api *rig.Client, receiver *rig.Receiver) {
		target := cluster.NewReceiver()
		receiver.Answer(failFirst(1, func(w http.ResponseWriter, request *http.Request, _ rig.Callback) {
			http.Redirect(w, request, target.URL, http.StatusFound)
		}))
		id := api.Start(rig.Send{Push: receiver.Config()})
		wantEqual(t, "event.attempt", attemptsOf(receiver.AwaitEnd(id)), "1.1 1.2 2.1 3.1 4.1 ")
		wantEqual(t, "requests at the target", len(target.All()), 0)
	})

	run("a 200 with an endless binary body is one delivery", func(t *testing.T, api *rig.Client, receiver *rig.Receiver) {
		receiver.Answer(func(w http.ResponseWriter, _ *http.Request, _ rig.Callback) {
			for chunk, err := bytes.Repeat([]byte{0, 0xff, 0xc3}, 1024), error(nil); err == nil; {
				_, err = w.Write(chunk)
			}
		})
		id := api.Start(rig.Send{Push: receiver.Config()})
		wantDelivered(t, receiver, 0, id)
		rig.Eventually(t, "each attempt is in the log", func() bool { return len(cluster.Attempts(id)) == 4 })
	})

	for name, retryAfter := range map[string]func(now time.Time) (string, time.Time){
		"seconds": func(now time.Time) (string, time.Time) { return "4", now.Add(4 * time.Second) },
		"a date": func(now time.Time) (string, time.Time) {
			at := now.Add(5 * time.Second).Truncate(time.Second)
			return at.UTC().Format(http.TimeFormat), at
		},
	} {
		run("Retry-After in "+name+" is honoured and spread", func(t *testing.T, api *rig.Client, receiver *rig.Receiver) {
			receiver.Answer(failFirst(1, func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
				header, _ := retryAfter(callback.At)
				w.Header().Set("Retry-After", header)
				w.WriteHeader(http.StatusTooManyRequests)
			}))
			ids := make([]string, 30)
			for i := range ids {
				ids[i] = api.Start(rig.Send{Push: receiver.Config()})
			}
			wantDelivered(t, receiver, 1, ids...)
			var lateness []time.Duration
			for _, id := range ids {
				_, earliest := retryAfter(receiver.Of(id)[0].At)
				lateness = append(lateness, receiver.Of(id)[1].At.Sub(earliest))
			}
			if least, most := slices.Min(lateness), slices.Max(lateness); least < 0 || most-least < 50*time.Millisecond {
				t.Errorf("want retries spread out after the time asked for, got %s to %s after it", least, most)
			}
		})
	}

	for sequence, state := range map[int]string{3: "TASK_STATE_WORKING", 4: rig.Completed} {
		run(fmt.Sprintf("a 413 for event %d brings a stand-in", sequence), func(t *testing.T, api *rig.Client, receiver *rig.Receiver) {
			omitted := func(c rig.Callback) bool { return c.Get("statusUpdate.metadata.postrider.omitted").Bool() }
			receiver.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
				if callback.Sequence == sequence && !omitted(callback) {
					w.WriteHeader(http.StatusRequestEntityTooLarge)
				}
			})
			callbacks := receiver.Await(api.Start(rig.Send{Push: receiver.Config()}), 5)
			standIn := callbacks[sequence]
			wantEqual(t, "marked as omitted", omitted(standIn), true)
			wantEqual(t, "its number", standIn.Sequence, sequence)
			wantEqual(t, "its state", standIn.Get("statusUpdate.status.state").String(), state)
			wantEqual(t, "the last callback", callbacks[4].Kind, "completed")
		})
	}

	run("a 410 disables the config", func(t *testing.T, api *rig.Client, receiver *rig.Receiver) {
		receiver.Answer(rig.Status(http.StatusGone))
		id := api.Start(rig.Send{Push: receiver.Config()})
		receiver.Await(id, 1)
		outlastARetry(cluster, api)
		wantEqual(t, "event.attempt", attemptsOf(receiver.Of(id)), "1.1 ")
		api.AwaitState(id, rig.Completed)
	})

	run("a deleted config is not retried", func(t *testing.T, api *rig.Client, receiver *rig.Receiver) {
		receiver.Answer(func(w http.ResponseWriter, _ *http.Request, _ rig.Callback) {
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		id := api.Start(rig.Send{Push: rig.With(receiver.Config(), rig.Object{"id": "doomed"})})
		rig.Eventually(t, "a retry is pending", func() bool { return len(cluster.Attempts(id)) > 0 })
		api.Call("DeleteTaskPushNotificationConfig", rig.Object{"taskId": id, "id": "doomed"}).Result()
		before := len(receiver.Of(id))
		outlastARetry(cluster, api)
		wantEqual(t, "attempts after the delete", len(receiver.Of(id))-before, 0)
	})
}

// outlastARetry returns once any first retry that is pending now would have
// come: a later task has been through two.
func outlastARetry(cluster *rig.Cluster, api *rig.Client) {
	witness := cluster.NewReceiver()
	witness.Answer(failFirst(2, rig.Status(http.StatusServiceUnavailable)))
	witness.AwaitEnd(api.Start(rig.Send{Push: witness.Config()}))
}

func TestAConfigDiesButItsTaskDoesNot(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t, "--callback-give-up=1s")
	receiver.Answer(rig.Status(http.StatusInternalServerError))
	id := api.Start(rig.Send{Push: receiver.Config()})

	rig.Eventually(t, "the config is dead", func() bool { return cluster.Count("push_configs WHERE state = 'dead'") == 1 })
	wantEqual(t, "events offered", len(receiver.Of(id).Firsts()), 1)
	wantEqual(t, "the task", api.Task(id).Get("status.state").String(), rig.Completed)
	wantEqual(t, "events kept", cluster.Count("events"), 4)
}
