package tasks

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/wire"
)

// Send is SendMessage. It returns the encoded response: a task, or the bare
// message that was its action's only output.
func (s *Service) Send(ctx context.Context, caller identity.Caller, req *wire.SendRequest) (jsontext.Value, error) {
	blocking, historyLength := !req.Configuration.ReturnImmediately, req.Configuration.HistoryLength
	sent, err := s.submit(ctx, caller, req, blocking)
	switch {
	case err != nil:
		return nil, err
	case blocking:
		return s.await(ctx, caller, sent, historyLength)
	case len(sent.first) == 1 && historyLength == nil:
		return sent.first[0].Body, nil
	}
	snapshot, err := s.snapshot(ctx, sent.head, historyLength)
	return snapshot.Body, err
}

func (s *Service) snapshot(ctx context.Context, head *Head, historyLength *wire.Int) (eventlog.Event, error) {
	task, err := s.log.Task(ctx, head.Key, head.LastSeq, true)
	if err != nil {
		return eventlog.Event{}, err
	}
	task.KeepHistory(historyLength)
	event, err := eventlog.Encode(wire.Event{Task: task})
	event.Seq = head.LastSeq
	return event, err
}

// await folds the log until the turn is over.
func (s *Service) await(ctx context.Context, caller identity.Caller, sent receipt, historyLength *wire.Int) (jsontext.Value, error) {
	stream, err := s.openStream(ctx, caller, sent.head, sent.first, len(sent.first), sent.head.LastSeq)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	var fold wire.Fold
	var bare, laterTurn bool
	for {
		events, err := stream.Next(ctx, time.Minute)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = eventlog.FoldInto(&fold, events)
		}
		if err != nil {
			return nil, err
		}
		for _, event := range events {
			laterTurn = laterTurn || event.Kind == eventlog.FollowUp && event.Seq > sent.seq
			bare = event.Kind == eventlog.Reply && !laterTurn
		}
	}
	if bare {
		return wire.Encode(wire.Event{Message: fold.Task.Status.Message})
	}
	fold.Task.KeepHistory(historyLength)
	return wire.Encode(wire.Event{Task: &fold.Task})
}

// SendStreaming is SendStreamingMessage. The stream ends with the turn. A
// repeat with lastEventID gets exactly the events after that one.
func (s *Service) SendStreaming(ctx context.Context, caller identity.Caller, req *wire.SendRequest, lastEventID *int) (*Stream, error) {
	sent, err := s.submit(ctx, caller, req, true)
	if err != nil {
		return nil, err
	}
	historyLength := req.Configuration.HistoryLength
	switch {
	case sent.first != nil && historyLength == nil:
		return s.openStream(ctx, caller, sent.head, sent.first, len(sent.first), 1)
	case sent.first == nil && lastEventID != nil:
		return s.resume(ctx, caller, sent.head, *lastEventID, sent.head.LastSeq)
	}
	return s.openAtSnapshot(ctx, caller, sent.head, historyLength, sent.head.LastSeq)
}

// Subscribe is SubscribeToTask. The stream ends with the task.
func (s *Service) Subscribe(ctx context.Context, caller identity.Caller, req *wire.TaskRequest, lastEventID *int) (*Stream, error) {
	if err := wire.CheckHistoryLength("historyLength", req.HistoryLength); err != nil {
		return nil, err
	}
	head, err := s.Find(ctx, caller, identity.ScopeRead, "id", req.ID)
	switch {
	case err != nil:
		return nil, err
	case lastEventID != nil:
		return s.resume(ctx, caller, head, *lastEventID, eventlog.End)
	case head.Phase == Done:
		return nil, wire.Errorf(wire.UnsupportedOperation, "the task has ended as %s: get it, or resume with Last-Event-ID", head.State)
	}
	return s.openAtSnapshot(ctx, caller, head, req.HistoryLength, eventlog.End)
}

func (s *Service) openAtSnapshot(ctx context.Context, caller identity.Caller, head *Head, historyLength *wire.Int, pauseFrom int) (*Stream, error) {
	snapshot, err := s.snapshot(ctx, head, historyLength)
	if err != nil {
		return nil, err
	}
	return s.openStream(ctx, caller, head, []eventlog.Event{snapshot}, head.LastSeq, pauseFrom)
}

func (s *Service) resume(ctx context.Context, caller identity.Caller, head *Head, after, pauseFrom int) (*Stream, error) {
	if after < 0 || after > head.LastSeq {
		return nil, wire.Invalid("Last-Event-ID", "must be from 0 to %d, the task's last event", head.LastSeq)
	}
	stream, err := s.openStream(ctx, caller, head, nil, after, pauseFrom)
	if err == nil && after == head.LastSeq {
		stream.over = stream.Ends(eventlog.Event{Seq: after, State: head.State})
	}
	return stream, err
}
