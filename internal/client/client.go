// Package client sends messages to an api over HTTP+JSON. Parts stay raw JSON, so no number is rounded.
package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postrider/postrider/wire"
)

const (
	// resumePatience outlasts an api's restart.
	resumePatience = 30 * time.Second
	resumePause    = 250 * time.Millisecond
	// maxSilence is three of the api's keep-alives.
	maxSilence    = 45 * time.Second
	maxErrorBytes = 1 << 20
)

// Client calls one server as one principal.
type Client struct{ server, token string }

// New checks the server's URL and the token, and connects to nothing.
func New(server, token string) (*Client, error) {
	parsed, err := url.Parse(server)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil || parsed.RawQuery+parsed.Fragment != "" {
		return nil, errors.New("--server: give a base URL such as https://agents.example.com, with no credentials or query")
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, errors.New("the token holds a line break or a control character: give the token alone")
	}
	return &Client{strings.TrimRight(server, "/"), token}, nil
}

// Start returns a message's task as soon as it is accepted.
func (c *Client) Start(ctx context.Context, request wire.SendRequest) (*wire.Task, error) {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	request.Configuration.ReturnImmediately = true
	response, err := c.post(ctx, "message:send", request, 0)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var reply wire.Event
	if err := json.UnmarshalRead(response.Body, &reply); err != nil || reply.Task == nil {
		return nil, fmt.Errorf("%s did not answer with a task; check --server", c.server)
	}
	return reply.Task, nil
}

// Follow sends a message, and shows each event until the task ends or waits for
// someone. A broken stream is taken up after its last event: the messageId
// makes the repeat harmless. It returns the task as last seen, also with an error.
func (c *Client) Follow(ctx context.Context, request wire.SendRequest, show func(number int, event wire.Event) error) (*wire.Task, error) {
	s := &stream{show: show}
	for {
		err := s.read(ctx, c, request)
		refusal, _ := errors.AsType[*wire.Error](err)
		switch {
		case ctx.Err() != nil:
			return &s.fold.Task, ctx.Err()
		case refusal == nil || refusal.Reason != wire.Unavailable || s.last == 0 || time.Since(s.heard) > resumePatience:
			return &s.fold.Task, err
		}
		time.Sleep(resumePause)
	}
}

type stream struct {
	show  func(int, wire.Event) error
	fold  wire.Fold
	last  int
	heard time.Time
}

func (s *stream) read(ctx context.Context, c *Client, request wire.SendRequest) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(maxSilence, cancel)
	defer watchdog.Stop()
	response, err := c.post(ctx, "message:stream", request, s.last)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return fmt.Errorf("%s did not answer with a stream; check --server", c.server)
	}
	defer func() { s.heard = time.Now() }()

	number := s.last
	for lines := bufio.NewReader(response.Body); ; {
		watchdog.Reset(maxSilence)
		line, err := lines.ReadBytes('\n')
		watchdog.Stop() // A slow reader of our output is no silence of the server's.
		if errors.Is(err, io.EOF) && s.fold.Task.Status.State.Settled() {
			return nil
		} else if err != nil {
			return wire.Errorf(wire.Unavailable, "the stream from %s broke off", c.server)
		}
		switch field, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": ")); string(field) {
		case "id":
			number, _ = strconv.Atoi(string(value))
		case "data":
			if err := s.take(number, value); err != nil {
				return err
			}
		}
	}
}

func (s *stream) take(number int, data []byte) error {
	var event wire.Event
	if err := json.Unmarshal(data, &event); err != nil {
		return fmt.Errorf("event %d: %w", number, err)
	}
	if event == (wire.Event{}) {
		return refusalIn(data, fmt.Errorf("event %d is of an unknown kind", number))
	}
	if err := s.show(number, event); err != nil {
		return err
	}
	s.last = number
	s.fold.Apply(event)
	return nil
}

func (c *Client) post(ctx context.Context, operation string, send wire.SendRequest, after int) (*http.Response, error) {
	body, err := wire.Encode(send)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.server+"/a2a/v1/"+operation, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}}
	if after > 0 {
		request.Header.Set("Last-Event-ID", strconv.Itoa(after))
	}
	response, err := http.DefaultTransport.RoundTrip(request) // which follows no redirect with the token
	if err != nil {
		return nil, wire.Errorf(wire.Unavailable, "cannot reach %s: %v; start the server, or give --server", c.server, err)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	stranger := wire.Errorf(wire.Internal, "%s answered %s; check --server", c.server, response.Status)
	if response.StatusCode >= http.StatusBadGateway {
		stranger.Reason = wire.Unavailable // a proxy with no api behind it
	}
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status says enough without it.
	return nil, refusalIn(answer, stranger)
}

// refusalIn reads a google.rpc.Status.
func refusalIn(body []byte, otherwise error) error {
	var reply struct {
		Error struct {
			Message string
			Details []struct{ Reason wire.Reason }
		}
	}
	if wire.Decode(body, &reply) != nil || len(reply.Error.Details) == 0 {
		return otherwise
	}
	return &wire.Error{Reason: reply.Error.Details[0].Reason, Message: reply.Error.Message}
}
