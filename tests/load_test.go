package tests

import (
	"crypto/rand"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

const (
	loadToken       = "load-token"
	loadCredentials = "load-credentials"
)

// steadyLoad is a few clients that keep sending echo tasks with secrets. Like
// good clients, they repeat a message under its id until it is accepted.
type steadyLoad struct {
	t        *testing.T
	receiver *rig.Receiver
	stop     func()

	mu       sync.Mutex
	accepted []string

	// routing is held for reading during a send, as a load balancer drains an api.
	routing sync.RWMutex
	api     *rig.API
}

func startSteadyLoad(t *testing.T, api *rig.API, receiver *rig.Receiver) *steadyLoad {
	l := &steadyLoad{t: t, api: api, receiver: receiver}
	stopping := make(chan struct{})
	var clients sync.WaitGroup
	l.stop = sync.OnceFunc(func() {
		close(stopping)
		clients.Wait()
	})
	t.Cleanup(l.stop)
	for range 3 {
		clients.Go(func() {
			pace := time.NewTicker(40 * time.Millisecond)
			defer pace.Stop()
			for messageID := rand.Text(); t.Context().Err() == nil; <-pace.C {
				if !l.send(messageID) {
					continue
				}
				select {
				case <-stopping:
					return
				default:
					messageID = rand.Text()
				}
			}
		})
	}
	return l
}

func (l *steadyLoad) send(messageID string) (accepted bool) {
	l.routing.RLock()
	defer l.routing.RUnlock()
	send := rig.Send{MessageID: messageID, Push: l.receiver.ConfigWith(loadToken, loadCredentials), ReturnImmediately: true}
	reply, err := l.api.Try(l.t.Context(), "SendMessage", send.Params())
	switch {
	case l.t.Context().Err() != nil:
	case err == nil && reply.OK():
		l.mu.Lock()
		defer l.mu.Unlock()
		l.accepted = append(l.accepted, reply.Result().Get("task.id").String())
		return true
	case err != nil || reply.Status != http.StatusServiceUnavailable:
		l.t.Errorf("want a task or a 503, got %s, error %v", reply, err)
	}
	return false
}

// routeTo returns once no send is under way to the api before.
func (l *steadyLoad) routeTo(api *rig.API) {
	l.routing.Lock()
	defer l.routing.Unlock()
	l.api = api
}

func (l *steadyLoad) tasks() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.accepted
}

// awaitProgress waits until more tasks have been accepted, and the last of them delivered.
func (l *steadyLoad) awaitProgress() {
	l.t.Helper()
	target := len(l.tasks()) + 15
	rig.Eventually(l.t, "more sends are accepted", func() bool { return len(l.tasks()) >= target })
	l.receiver.AwaitEnd(l.tasks()[target-1])
}

// finish stops the clients. Each message must have made one task, whose events
// all arrive in order and with the secrets.
func (l *steadyLoad) finish(cluster *rig.Cluster) {
	l.t.Helper()
	l.stop()
	for _, id := range l.tasks() {
		l.receiver.AwaitLog(id, nil) // A run that was started again has more events than rig.EchoLog.
		wantEqual(l.t, "the last event of "+id, l.receiver.Of(id).Firsts().Where(rig.Callback.Ends)[0].Kind, "completed")
	}
	rig.Eventually(l.t, "the test's own connection is back", func() bool { return cluster.DB.Ping(l.t.Context()) == nil })
	wantEqual(l.t, "tasks stored for the load", cluster.Count("push_configs WHERE starts_with(url, $1)", l.receiver.URL+"/"), len(l.tasks()))
	wantSecrets(l.t, l.receiver.All())
}

func wantSecrets(t *testing.T, callbacks rig.Callbacks) {
	t.Helper()
	bare := callbacks.Where(func(c rig.Callback) bool {
		return c.Header.Get("A2A-Notification-Token") != loadToken || c.Header.Get("Authorization") != "Bearer "+loadCredentials
	})
	wantEqual(t, "callbacks without their secrets", len(bare), 0)
}
