package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/wire"
	"github.com/postrider/postrider/wire/v03"
)

const (
	version10 = "1.0"
	version03 = "0.3"
	// getTimeout keeps one lost request from using up the skill's whole timeout.
	getTimeout    = 30 * time.Second
	maxErrorBytes = 64 << 10
)

// operation is an A2A operation as each binding spells it.
type operation struct {
	method, method03     string
	verb, path           string
	streams, returnsTask bool
}

var (
	sendMessage   = operation{method: "SendMessage", method03: "message/send", verb: http.MethodPost, path: "/message:send"}
	streamMessage = operation{method: "SendStreamingMessage", method03: "message/stream", verb: http.MethodPost, path: "/message:stream", streams: true}
	subscribe     = operation{method: "SubscribeToTask", method03: "tasks/resubscribe", verb: http.MethodPost, path: "/tasks/{id}:subscribe", streams: true}
	getTask       = operation{method: "GetTask", method03: "tasks/get", verb: http.MethodGet, path: "/tasks/{id}?historyLength=0", returnsTask: true}
	cancelTask    = operation{method: "CancelTask", method03: "tasks/cancel", verb: http.MethodPost, path: "/tasks/{id}:cancel", returnsTask: true}
)

// params is the input of any operation: a send, or else the id of a task.
type params struct {
	*wire.SendRequest
	ID            string `json:"id,omitzero"`
	HistoryLength *int   `json:"historyLength,omitzero"`
	Tenant        string `json:"tenant,omitzero"`
}

// agentError is an error that the agent sent in place of a result.
type agentError struct {
	Code    int
	Message string
}

func (e *agentError) Error() string { return fmt.Sprintf("error %d: %.300q", e.Code, e.Message) }

// failure tells the task's owner the agent's words only if they are about the
// owner's message. Others may describe the agent's insides, and are only logged.
func (e *agentError) failure() error {
	switch e.Code {
	case -32602, -32005, http.StatusBadRequest:
		return e.refusal()
	case -32001, http.StatusNotFound:
		return &actions.Failure{Text: agent + " no longer knows the task", Cause: e}
	}
	return &actions.Failure{Text: fmt.Sprintf("%s answered with error %d", agent, e.Code), Passing: e.Code == -32603 || e.Code >= 500, Cause: e}
}

func (e *agentError) refusal() error {
	return &actions.Failure{Text: agent + " refused the message: " + e.Message, Cause: e}
}

// statusFailure explains a status other than 2xx, with which HTTP+JSON sends its
// errors. Only A2A's own are read: a gateway's may repeat the skill's credential.
func statusFailure(response *http.Response) error {
	var reply struct {
		Error struct {
			Message string
			Details []struct {
				Domain string
				Reason wire.Reason
			}
		}
	}
	failure := badStatus(agent, response.StatusCode)
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		return failure
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	_ = wire.Decode(body, &reply) // the status says enough without it
	for _, info := range reply.Error.Details {
		if info.Domain != wire.ErrorDomain {
			continue
		}
		sent := &agentError{Code: response.StatusCode, Message: reply.Error.Message}
		if info.Reason == wire.InvalidParams || info.Reason == wire.ContentTypeNotSupported {
			return sent.refusal()
		}
		failure.Cause = sent
	}
	return failure
}

// caller makes one run's calls to an agent.
type caller struct {
	client *Client
	endpoint
	streaming bool
	header    http.Header
}

// call yields each result of an operation, in the form of A2A 1.0.
func (c *caller) call(ctx context.Context, op operation, input params) iter.Seq2[wire.Event, error] {
	return func(yield func(wire.Event, error) bool) {
		response, err := c.request(ctx, op, input)
		if err != nil {
			yield(wire.Event{}, err)
			return
		}
		defer response.Body.Close()
		if response.StatusCode/100 != 2 {
			yield(wire.Event{}, statusFailure(response))
			return
		}
		items := c.client.items(agent, eventStream, response.Body)
		if mediaType, _ := contentType(response); mediaType != eventStream {
			items = func(yield func([]byte, error) bool) { yield(c.client.readAll(agent, response.Body)) }
		}
		for item, err := range items {
			var event wire.Event
			if err == nil {
				event, err = c.decode(op, item)
			}
			if err != nil {
				yield(event, garbage(agent, err))
				return
			}
			if !yield(event, nil) {
				return
			}
		}
	}
}

// task calls an operation that returns a task.
func (c *caller) task(ctx context.Context, op operation, input params) (*wire.Task, error) {
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	for event, err := range c.call(ctx, op, input) {
		return event.Task, err
	}
	return nil, errNoAnswer
}

func (c *caller) request(ctx context.Context, op operation, input params) (*http.Response, error) {
	input.Tenant = c.Tenant
	body, err := wire.Encode(input)
	if c.is03() && input.SendRequest != nil {
		body, err = v03.EncodeSend(input.SendRequest)
	}
	if err != nil {
		return nil, err
	}
	header := c.header.Clone()
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json")
	if op.streams {
		header.Set("Accept", eventStream)
	}
	if !c.isREST() {
		method := op.method
		if c.is03() {
			method = op.method03
		}
		body = fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, body)
		return c.client.roundTrip(ctx, agent, http.MethodPost, c.URL, header, body)
	}
	base, query, _ := strings.Cut(c.URL, "?")
	target := strings.TrimSuffix(base, "/")
	if c.Tenant != "" {
		target += "/" + url.PathEscape(c.Tenant)
	}
	target += strings.Replace(op.path, "{id}", url.PathEscape(input.ID), 1)
	if op.verb == http.MethodGet {
		body, target = nil, strings.TrimSuffix(target+"&"+query, "&")
	} else if query != "" {
		target += "?" + query
	}
	return c.client.roundTrip(ctx, agent, op.verb, target, header, body)
}

func (c *caller) decode(op operation, item []byte) (event wire.Event, err error) {
	var reply struct {
		Result jsontext.Value
		Error  *agentError
	}
	if err := cmp.Or(c.client.limits.CheckDepth(item), wire.Decode(item, &reply)); err != nil {
		if op.streams && isCutShort(item) {
			return event, brokenOff(agent, err)
		}
		return event, err
	}
	if c.isREST() {
		reply.Result = item
	}
	switch {
	case reply.Error != nil:
		err = reply.Error.failure()
	case reply.Result.Kind() != '{':
		err = wire.Invalid("result", "must be an object")
	case op.returnsTask && c.is03():
		event.Task, err = v03.DecodeTask(reply.Result)
	case op.returnsTask:
		err = wire.Decode(reply.Result, &event.Task)
	case c.is03():
		event, _, err = v03.DecodeEvent(reply.Result)
	default:
		err = wire.Decode(reply.Result, &event)
	}
	return event, err
}

// isCutShort reports whether item is the start of some JSON, as the last item
// is when a stream that has no framing drops.
func isCutShort(item []byte) bool {
	_, err := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimSpace(item))).ReadValue()
	return errors.Is(err, io.ErrUnexpectedEOF)
}
