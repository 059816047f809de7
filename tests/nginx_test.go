package tests

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

// startBehindNginx starts two apis as docs/operations.md does, and returns a client of their proxy.
func startBehindNginx(cluster *rig.Cluster, http2 bool) (front *rig.Client, apis []*rig.API) {
	address, binds := rig.FreeAddress(), [2]string{rig.FreeAddress(), rig.FreeAddress()}
	for _, bind := range binds {
		apis = append(apis, cluster.StartAPI("--bind="+bind, "--public-base-url=https://"+address, "--trusted-proxy=127.0.0.1/32"))
	}
	return cluster.StartNginx(address, binds, http2), apis
}

func TestStreamsThroughNginx(t *testing.T) {
	t.Parallel()
	for protocol, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			cluster := rig.New(t).WithAgent()
			front, apis := startBehindNginx(cluster, http2)
			cluster.StartWorker()

			for _, binding := range rig.Bindings {
				client, gate := front.Over(t, binding), rig.NewGate(t)
				stream := client.Stream(rig.Steps("say reading", gate.Step, "chunks 1 1000000"))
				wantEqual(t, "events before the run goes on", stream.Take(3).String(), "1:task 2:working 3:working")
				gate.Open()
				rest := stream.Rest()
				wantEqual(t, "the rest", rest.String(), "4:artifact 5:completed")
				wantEqual(t, "size of the artifact", len(rest[0].Get("artifactUpdate.artifact.parts.0.text").String()), 1_000_000)
			}

			large := rig.Send{Skill: rig.Agent, Parts: []rig.Object{{"text": "put done"}, {"text": strings.Repeat("x", 2<<20)}}}
			wantEqual(t, "a message over nginx's own limit", front.Send(large).Get("status.state").String(), rig.Completed)

			gate := rig.NewGate(t)
			stream := front.Stream(rig.Steps(gate.Step, "put done"))
			id := stream.Take(2)[0].Get("task.id").String()
			for _, api := range apis {
				wantEqual(t, "exit status", api.Terminate(), 0)
			}
			wantEqual(t, "the end of a stream whose api stopped", stream.Rest().String(), "0:error")
			apis[1].Restart()
			resumed := front.After(2).Subscribe(id)
			gate.Open()
			wantEqual(t, "the resumed stream", resumed.Rest().String(), "3:artifact 4:completed")
		})
	}
}

// No skill here is idempotent, so a run that was cut short would fail its task.
func TestARollingRestartUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, longLease).WithAgent()
	front, apis := startBehindNginx(cluster, false)
	receiver, gate := cluster.NewReceiver(), rig.NewGate(t)

	holder := cluster.StartWorker()
	slowSend := rig.Steps(gate.Step, "put done")
	slowSend.Push = receiver.Config()
	slow := front.Start(slowSend)
	gate.AwaitArrivals(1)
	other := cluster.StartWorker()

	var accepted sync.Map // task ids
	var clients sync.WaitGroup
	sending, stop := context.WithCancel(t.Context())
	defer clients.Wait()
	defer stop()
	for range 4 {
		clients.Go(func() {
			for sending.Err() == nil {
				id := sendUntilAccepted(t, front, receiver)
				accepted.Store(id, nil)
				receiver.Await(id, 1) // paces the load, and leaves the task under way
			}
		})
	}
	awaitProgress := func() {
		target := len(receiver.All()) + 200
		rig.Eventually(t, "more callbacks arrive", func() bool { return len(receiver.All()) >= target })
	}

	awaitProgress()
	cluster.StartWorker()
	holder.Signal(syscall.SIGTERM)
	awaitLogged(t, holder, "draining")
	awaitProgress()
	cluster.StartWorker()
	wantEqual(t, "exit status of a worker", other.Terminate(), 0)
	for _, api := range apis {
		awaitProgress()
		wantEqual(t, "exit status of an api", api.Terminate(), 0)
		awaitProgress()
		api.Restart()
	}
	awaitProgress()
	wantEqual(t, "the worker waits for its slow run", holder.Running(), true)
	gate.Open()
	wantEqual(t, "its exit status", holder.Wait(), 0)
	stop()
	clients.Wait()

	tasks := 0
	accepted.Store(slow, nil)
	for id := range accepted.Range {
		tasks++
		wantDelivered(t, receiver, 2, fmt.Sprint(id)) // each worker that stopped may repeat an event
	}
	wantEqual(t, "tasks stored", cluster.Count("tasks"), tasks)
	wantEqual(t, "starts of the slow run", gate.Arrivals(), 1)
}

// sendUntilAccepted repeats a message, under its id, if a stopping api drops it.
func sendUntilAccepted(t *testing.T, front *rig.Client, receiver *rig.Receiver) (taskID string) {
	send := rig.Steps("put done")
	send.MessageID, send.Push, send.ReturnImmediately = rand.Text(), receiver.Config(), true
	var reply rig.Reply
	rig.Eventually(t, "a send reaches an api", func() bool {
		reply = front.Call("SendMessage", send.Params())
		return reply.Status != http.StatusBadGateway && reply.Status != http.StatusServiceUnavailable
	})
	return reply.Result().Get("task.id").String()
}
