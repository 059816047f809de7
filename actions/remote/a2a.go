package remote

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/wire"
)

const (
	agent = "the agent"
	// partingTime bounds how long a stopped run waits for the id of the agent's task.
	partingTime = 3 * time.Second
)

var errNoAnswer = &actions.Failure{Text: agent + " answered with nothing"}

// A2A is an action that hands the message to an A2A agent, and relays that
// agent's task. Several skills may share one.
type A2A struct {
	Client *Client
	// URL is the agent's base, its card or its endpoint.
	URL    string
	Header http.Header

	card    atomic.Pointer[Card]
	reading singleflight.Group
	// sending maps a run to a channel that is closed once its send is answered.
	sending sync.Map
}

// link is a run's checkpoint. It ties our task to the agent's.
type link struct {
	// Agent stands for the agent's URL.
	Agent   string `json:"agent"`
	Task    string `json:"task"`
	Context string `json:"context,omitzero"`
	// Delivered is the last message that the agent is known to have taken.
	Delivered string `json:"delivered"`
	// Status is the last that was relayed.
	Status statusMark `json:"status"`
}

func linkOf(checkpoint []byte) (l link) {
	_ = wire.Decode(checkpoint, &l) // none, or another kind of action's, links to nothing
	return l
}

func (a *A2A) key() string { return wire.DeriveKey("agent", a.URL).String() }

// messageID is the same for every run at one message, and differs between principals.
func messageID(run *actions.Run) string {
	return wire.DeriveKey("message", run.TaskID, run.Message.MessageID).String()
}

// CanResume implements actions.Resumer. A link from an earlier turn is not
// enough, since this turn's message may never have arrived.
func (a *A2A) CanResume(run *actions.Run) bool {
	return linkOf(run.Checkpoint()).Delivered == messageID(run)
}

// Run implements actions.Action.
func (a *A2A) Run(ctx context.Context, run *actions.Run) error {
	caller, err := a.caller(ctx, run)
	if err != nil {
		return err
	}
	r := &relay{caller: caller, run: run, link: linkOf(run.Checkpoint()), message: messageID(run)}
	r.link.Agent = a.key()
	if !r.delivered() {
		err = a.deliver(ctx, r)
	}
	if r.delivered() && !r.over() && (err == nil || interrupts(err)) {
		err = r.follow(ctx)
	}
	return err
}

// deliver is send, unless the agent has gone on without the message. The turn
// then relays what the agent has done meanwhile.
func (a *A2A) deliver(ctx context.Context, r *relay) error {
	// The message must not pass for the answer to a question that nobody has seen.
	if r.wentOnTo(ctx) != wire.InputRequired {
		err := a.send(ctx, r)
		if _, refused := errors.AsType[*agentError](err); !refused || r.delivered() || r.wentOnTo(ctx) == "" {
			return err
		}
	}
	r.link.Delivered = r.message
	return r.emit(true)
}

// interrupts reports whether an error ends only a stream, and not the task behind it.
func interrupts(err error) bool {
	_, sent := errors.AsType[*agentError](err)
	return sent || mayPass(err)
}

// send delivers the run's message, and relays the answer for as long as it lasts.
func (a *A2A) send(ctx context.Context, r *relay) error {
	request, err := a.request(ctx, r)
	if err == nil {
		err = r.run.AwaitLease(ctx)
	}
	if err != nil {
		return err
	}
	answered := make(chan struct{})
	a.sending.Store(r.run, answered)
	answer := sync.OnceFunc(func() {
		a.sending.Delete(r.run)
		close(answered)
	})
	defer answer()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	// A stopped run still waits a little for the id of the task that it began, or Cancel could not name it.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-answered:
		case <-time.After(partingTime):
		}
		stop()
	})()

	op := sendMessage
	if r.streaming {
		op = streamMessage
	}
	err = r.readAnswer(lasting, r.call(lasting, op, params{SendRequest: request}), answer)
	if err != nil && !r.delivered() {
		a.card.Store(nil) // the agent may have been replaced by one that speaks otherwise
	}
	return err
}

// request is the run's message under the agent's ids. It has no push config.
func (a *A2A) request(ctx context.Context, r *relay) (*wire.SendRequest, error) {
	message := *r.run.Message
	message.MessageID, message.TaskID, message.ContextID = r.message, r.link.Task, cmp.Or(r.link.Context, r.run.ContextID)
	checkpoints, err := r.run.ReferencedCheckpoints(ctx)
	if err != nil {
		return nil, err
	}
	message.ReferenceTaskIDs = nil
	for _, checkpoint := range checkpoints {
		if other := linkOf(checkpoint); other.Agent == r.link.Agent {
			message.ReferenceTaskIDs = append(message.ReferenceTaskIDs, other.Task)
		}
	}
	return &wire.SendRequest{Message: &message, Metadata: r.run.Metadata, Configuration: wire.SendConfiguration{
		// A blocking send would name its task only at the end, too late to re-attach or cancel.
		AcceptedOutputModes: r.run.AcceptedOutputModes, ReturnImmediately: !r.streaming,
	}}, nil
}

// Cancel implements actions.Canceler. An agent that refuses is not asked again.
func (a *A2A) Cancel(ctx context.Context, run *actions.Run) error {
	if answered, waiting := a.sending.Load(run); waiting {
		select {
		case <-answered.(chan struct{}):
		case <-ctx.Done():
		}
	}
	task := linkOf(run.Checkpoint()).Task
	if task == "" {
		return nil
	}
	caller, err := a.caller(ctx, run)
	if err == nil {
		_, err = caller.task(ctx, cancelTask, params{ID: task})
	}
	if mayPass(err) {
		return err
	}
	return nil
}

func (a *A2A) caller(ctx context.Context, run *actions.Run) (*caller, error) {
	card, err := a.Card(ctx)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	maps.Copy(header, run.Headers)
	version := version10
	if card.chosen.is03() {
		version, header["X-A2a-Extensions"] = version03, header["A2a-Extensions"]
	}
	maps.Copy(header, a.header(version))
	// An agent may send its whole task as one item. Each event that comes of it still meets the limit for one.
	client := *a.Client
	client.limits.RequestBytes = max(client.limits.RequestBytes, client.limits.TaskBytes)
	return &caller{client: &client, endpoint: card.chosen, streaming: card.Capabilities.Streaming, header: header}, nil
}

func (a *A2A) header(version string) http.Header {
	header := http.Header{"A2a-Version": {version}}
	maps.Copy(header, a.Header)
	return header
}
