package tasks

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/telemetry"
	"github.com/postrider/postrider/wire"
)

const inlineConfigField = "configuration.taskPushNotificationConfig."

// errBeaten says that another message got to the task, or to its id, first.
var errBeaten = wire.Errorf(wire.UnsupportedOperation, "the task took another message first")

// receipt says where a message stands in its task's log.
type receipt struct {
	head *Head
	seq  int
	// first holds the log of a task that this very call created.
	first []eventlog.Event
}

// submit stores a message, as a new task or as a follow-up. watched spares a
// caller that will wait the statement that asks for notifications.
func (s *Service) submit(ctx context.Context, caller identity.Caller, req *wire.SendRequest, watched bool) (receipt, error) {
	if err := caller.Require(identity.ScopeWrite); err != nil {
		return receipt{}, err
	}
	if req.Message == nil || req.Message.MessageID == "" {
		return receipt{}, s.limits.CheckSend(req)
	}
	once := MessageKey(caller.Principal, req.Message.MessageID)
	ctx, span := telemetry.Start(ctx, "", "send", trace.SpanKindServer)
	stored, err := s.store(ctx, caller, req, once, watched)
	_, refused := errors.AsType[*wire.Error](err)
	if refused {
		// A repeat outranks every refusal. Asking last keeps a query off the usual path.
		stored, err = s.repeatOr(ctx, once, err)
	}
	record(ctx, span, stored.head, refused, err)
	return stored, err
}

// repeatOr returns the receipt of an earlier message with this key, or else the refusal.
func (s *Service) repeatOr(ctx context.Context, once uuid.UUID, refusal error) (receipt, error) {
	earlier, err := s.log.findOnce(ctx, once)
	if earlier == nil {
		return receipt{}, cmp.Or(err, refusal)
	}
	head, err := s.log.Head(ctx, earlier.Task)
	return receipt{head: head, seq: earlier.Seq}, err
}

// record puts a send into the metrics, its trace and the log.
func record(ctx context.Context, span telemetry.Span, head *Head, repeat bool, err error) {
	if err != nil {
		span.End("not stored")
		return
	}
	if !repeat {
		telemetry.Accepted.WithLabelValues(head.Skill).Inc()
	}
	span.End("", attribute.Stringer("postrider.task", head.Key), attribute.String("postrider.skill", head.Skill), attribute.Bool("postrider.repeat", repeat))
	slog.DebugContext(ctx, "accepted", "task", head.Key, "principal", head.Principal, "skill", head.Skill, "repeat", repeat)
}

func (s *Service) store(ctx context.Context, caller identity.Caller, req *wire.SendRequest, once uuid.UUID, watched bool) (receipt, error) {
	if err := s.limits.CheckSend(req); err != nil {
		return receipt{}, err
	}
	head := &Head{Principal: caller.Principal, ID: req.Message.TaskID, ContextID: req.Message.ContextID, Watched: watched}
	if head.ID == "" {
		head.Key = wire.NewKey()
		head.ID = head.Key.String()
		return s.create(ctx, caller, req, once, head)
	}

	existing, err := s.log.Find(ctx, caller.Principal, head.ID)
	if err == nil {
		return s.followUp(ctx, caller, req, once, existing)
	}
	if route, _ := RouteOf(req.Metadata, req.Message); !errors.Is(err, ErrNotFound) || !route.Capability {
		return receipt{}, err
	}
	head.Key = ChosenKey(caller.Principal, head.ID)
	return s.create(ctx, caller, req, once, head)
}

func (s *Service) create(ctx context.Context, caller identity.Caller, req *wire.SendRequest, once uuid.UUID, head *Head) (receipt, error) {
	admitted, err := s.skills.Admit(ctx, caller, req, "")
	if err != nil {
		return receipt{}, err
	}
	head.Skill = admitted.Skill
	if head.ContextID == "" {
		head.ContextID = wire.NewID()
	}
	aip, err := wire.Encode(struct {
		CapabilityID string `json:"capability_id"`
		ActionID     string `json:"action_id"`
	}{head.Skill, head.Key.String()})
	if err != nil {
		return receipt{}, err
	}
	task := &newTask{write: write{head: head}, trace: telemetry.Parent(ctx)}
	config, err := s.beginTurn(ctx, &task.write, req, once, admitted, wire.Event{Task: &wire.Task{
		Status: wire.Status{State: wire.Submitted}, History: []wire.Message{*req.Message}, Metadata: wire.Metadata{"aip": aip},
	}})
	if err != nil {
		return receipt{}, err
	}
	if config != nil {
		task.config = *config
	}

	saved, err := s.quota.admit(ctx, caller.Principal)
	if err != nil {
		return receipt{}, err
	}
	defer saved()
	created, err := s.accepts.Do(ctx, task)
	if !created || err != nil {
		return receipt{}, cmp.Or(err, error(errBeaten))
	}
	stored := *head
	stored.LastSeq, stored.TurnSeq, stored.State = len(task.events), 1, task.state
	return receipt{head: &stored, seq: 1, first: task.numbered(stored.LastSeq)}, nil
}

// beginTurn fills w with the event that carries a client's message and what
// must follow it, and returns the inline push config, if there is one.
func (s *Service) beginTurn(ctx context.Context, w *write, req *wire.SendRequest, once uuid.UUID, admitted Admission, carrier wire.Event) (*callbacks.Registration, error) {
	w.phase, w.once = Queued, pgtype.UUID{Bytes: once, Valid: true}
	request, err := encodeRequest(ctx, req, admitted.BaseURL)
	if err = cmp.Or(err, w.add(carrier)); err != nil {
		return nil, err
	}
	w.events[0].Request = request
	if admitted.Approval {
		w.phase, w.delay = Unapproved, admitted.Wait
		err = w.add(wire.StatusEvent(wire.AuthRequired, "waiting for approval"))
	}
	if err = cmp.Or(err, s.log.checkRoom(w.head.LastSeq, w.head.Bytes, w.events)); err != nil || req.Configuration.PushConfig == nil {
		return nil, err
	}
	if s.configs == nil {
		return nil, ErrNoPush
	}
	return s.configs.Prepare(inlineConfigField, w.head.Principal, w.head.Key, req.Configuration.PushConfig)
}

func (s *Service) followUp(ctx context.Context, caller identity.Caller, req *wire.SendRequest, once uuid.UUID, head *Head) (receipt, error) {
	if id := req.Message.ContextID; id != "" && id != head.ContextID {
		return receipt{}, wire.Invalid("message.contextId", "is not the context of the task")
	}
	switch head.Phase {
	case Waiting:
	case Done:
		return receipt{}, wire.Errorf(wire.UnsupportedOperation, "the task has ended as %s, and takes no more messages", head.State)
	case Unapproved:
		return receipt{}, wire.Errorf(wire.UnsupportedOperation, "the task awaits approval, and takes no message meanwhile")
	default:
		return receipt{}, wire.Errorf(wire.UnsupportedOperation, "the task is running, and takes a message only when it asks for one")
	}
	admitted, err := s.skills.Admit(ctx, caller, req, head.Skill)
	if err != nil {
		return receipt{}, err
	}
	// As a status's message it reaches every consumer's history by the usual
	// fold. A bare message would tell a client that its stream is over.
	w := &write{head: head}
	carrier := wire.Event{StatusUpdate: &wire.StatusUpdate{Status: wire.Status{State: wire.Submitted, Message: req.Message}}}
	config, err := s.beginTurn(ctx, w, req, once, admitted, carrier)
	if err != nil {
		return receipt{}, err
	}
	w.events[0].Kind = eventlog.FollowUp
	if config != nil && req.Configuration.PushConfig.ID == "" {
		// Clients repeat their config with every message, and want each event once.
		if has, err := s.configs.Has(ctx, config); err != nil {
			return receipt{}, err
		} else if has {
			config = nil
		}
	}

	length, err := s.appendWithConfig(ctx, w, config)
	if postgres.Duplicate(err) || err == nil && length == 0 {
		err = errBeaten
	}
	stored := *head
	stored.LastSeq, stored.TurnSeq, stored.State = length, head.LastSeq+1, w.state
	return receipt{head: &stored, seq: stored.TurnSeq}, err
}

func (s *Service) appendWithConfig(ctx context.Context, w *write, config *callbacks.Registration) (int, error) {
	if config == nil {
		return s.log.append(ctx, w)
	}
	lengths := make([]int, 1)
	err := s.log.db.Transaction(ctx, func(tx *postgres.DB) error {
		if err := s.log.appendAll(ctx, tx, []*write{w}, lengths); err != nil || lengths[0] == 0 {
			return err
		}
		return s.configs.Create(ctx, tx, config)
	})
	return lengths[0], err
}
