package callbacks

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/wire"
	"github.com/postrider/postrider/wire/v03"
)

const (
	// readAhead bounds the events that one sender keeps in memory.
	readAhead   = 32 << 10
	mostHeaders = 12
)

// nextBody returns the next callback that the cursor is owed. A nil body means
// that nothing up to seq is for this config.
func (s *Sender) nextBody(ctx context.Context, c *cursor) (seq int, body []byte, err error) {
	seq = c.acked + 1
	if seq != c.snapshotSeq {
		event, err := s.nextEvent(ctx, c)
		if event == nil {
			return c.head, nil, err
		}
		if seq = event.Seq; !c.v03 && seq != c.omittedSeq {
			return seq, event.Body, nil
		}
	}

	task, err := s.log.Task(ctx, c.Task, seq, seq != c.omittedSeq)
	if err != nil {
		return seq, nil, err
	}
	event := wire.Event{Task: task}
	if seq == c.omittedSeq {
		omitted := wire.Metadata{"postrider": jsontext.Value(`{"omitted":true}`)}
		status := wire.Status{State: task.Status.State, Timestamp: task.Status.Timestamp}
		task = &wire.Task{ID: task.ID, ContextID: task.ContextID, Status: status, Metadata: omitted}
		event = wire.Event{StatusUpdate: &wire.StatusUpdate{TaskID: task.ID, ContextID: task.ContextID, Status: status, Metadata: omitted}}
	}
	if c.v03 {
		body, err = v03.EncodeTask(task)
	} else {
		body, err = wire.Encode(event)
	}
	return seq, body, err
}

// nextEvent returns nil if the config wants none of the events it is owed.
func (s *Sender) nextEvent(ctx context.Context, c *cursor) (*eventlog.Event, error) {
	for len(c.events) > 0 && (c.events[0].Seq <= c.acked || c.v03 && c.events[0].State == "") {
		c.events = c.events[1:]
	}
	if len(c.events) == 0 {
		var err error
		c.events, err = s.log.Read(ctx, eventlog.Range{Task: c.Task, After: c.acked, UpTo: c.head, Bytes: readAhead, StatusesOnly: c.v03})
		if err != nil || len(c.events) == 0 {
			return nil, err
		}
	}
	return &c.events[0], nil
}

func (s *Sender) header(c *cursor, seq int, body []byte) http.Header {
	number, now := strconv.Itoa(seq), time.Now()
	id := c.Prefix + "_" + number
	header := c.header
	header["webhook-id"] = []string{id}
	header["webhook-timestamp"] = []string{strconv.FormatInt(now.Unix(), 10)}
	header["webhook-signature"] = []string{s.signer.Sign(c.lane.Name, id, now, body)}
	header["Postrider-Sequence"] = []string{number}
	header["Postrider-Attempt"] = []string{strconv.Itoa(c.attempts + 1)}
	return header
}

// open makes the headers that all of a claim's callbacks share. Replacing a
// config's secrets raises its fence, so they cannot change meanwhile.
func (s *Sender) open(c *cursor) (err error) {
	if c.header != nil {
		return nil
	}
	if c.secrets, err = openSecrets(s.keys, c.sealed, binding{c.lane.Principal, c.Task, c.ID, c.url}); err != nil {
		return err
	}
	c.header = make(http.Header, mostHeaders)
	c.header["Content-Type"] = []string{"application/a2a+json"}
	c.header["Postrider-Fence"] = []string{strconv.FormatInt(c.Fence, 10)}
	if token := []string{c.secrets.token}; token[0] != "" {
		c.header["X-A2A-Notification-Token"], c.header["A2A-Notification-Token"] = token, token
	}
	if c.secrets.scheme != "" {
		c.header["Authorization"] = []string{strings.TrimSpace(c.secrets.scheme + " " + c.secrets.credentials)}
	}
	return nil
}
