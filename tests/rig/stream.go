package rig

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Event is one server-sent event.
type Event struct {
	// Result is the StreamResponse, without any JSON-RPC envelope.
	gjson.Result
	// ID is 0 if the event has none.
	ID int
	// Kind is as for a [Callback], or "error".
	Kind string
}

// Events are in order of arrival.
type Events []Event

// String sums the events up, as in "1:task 2:working".
func (events Events) String() string {
	words := make([]string, len(events))
	for i, event := range events {
		words[i] = fmt.Sprintf("%d:%s", event.ID, event.Kind)
	}
	return strings.Join(words, " ")
}

// Stream is an open event stream. It reads only when asked to.
type Stream struct {
	// Comments counts the keep-alives read so far.
	Comments int

	client *Client
	body   io.Closer
	lines  *bufio.Reader
}

// Open calls a streaming operation, and stops the test unless a stream opens.
func (c *Client) Open(operation string, params Object) *Stream {
	c.t.Helper()
	response, err := c.http.Do(c.Request(context.Background(), operation, params)) //nolint:bodyclose // Stream.Close does.
	Check(c.t, err)
	stream := &Stream{client: c, body: response.Body, lines: bufio.NewReader(response.Body)}
	c.t.Cleanup(stream.Close)
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		body, _ := io.ReadAll(response.Body)
		c.t.Fatalf("%s: want a stream, got HTTP %d %s", operation, response.StatusCode, body)
	}
	return stream
}

// Stream sends a message with SendStreamingMessage.
func (c *Client) Stream(send Send) *Stream {
	c.t.Helper()
	return c.Open("SendStreamingMessage", send.Params())
}

// Subscribe calls SubscribeToTask.
func (c *Client) Subscribe(id string) *Stream {
	c.t.Helper()
	return c.Open("SubscribeToTask", Object{"id": id})
}

// After returns a client whose streams resume after the event with this id.
func (c *Client) After(eventID int) *Client {
	return c.WithHeader("Last-Event-ID", strconv.Itoa(eventID))
}

// Close hangs up.
func (s *Stream) Close() { _ = s.body.Close() }

// Next returns the next event, or io.EOF at a clean end.
func (s *Stream) Next() (event Event, err error) {
	for {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			return Event{}, err
		}
		field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		switch {
		case line == "\n" && event.Exists():
			return event, nil
		case line[0] == ':':
			s.Comments++
		case field == "id":
			event.ID, _ = strconv.Atoi(value) // A bad id shows as 0.
		case field == "data":
			event.Result, event.Kind = gjson.Parse(value), "error"
			if !event.Get("error").Exists() {
				if s.client.binding == JSONRPC {
					event.Result = event.Get("result")
				}
				event.Kind = kindOf(event.Result)
			}
		}
	}
}

// Take waits for the next n events.
func (s *Stream) Take(n int) (events Events) {
	s.client.t.Helper()
	for range n {
		event, err := s.Next()
		if err != nil {
			s.client.t.Fatalf("want %d events, got [%s] and then %v", n, events, err)
		}
		events = append(events, event)
	}
	return events
}

// Rest returns the events up to the stream's end, which must be clean.
func (s *Stream) Rest() (events Events) {
	s.client.t.Helper()
	for {
		event, err := s.Next()
		if errors.Is(err, io.EOF) {
			return events
		}
		Check(s.client.t, err)
		events = append(events, event)
	}
}
