package tasks

import (
	"bytes"
	"context"
	"time"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/batch"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

// Skills decides which skill a message is for, and whether it may run.
type Skills interface {
	// Admit refuses a message with a *wire.Error. skill is empty for a new
	// task, and the task's own for a follow-up.
	Admit(ctx context.Context, caller identity.Caller, req *wire.SendRequest, skill string) (Admission, error)
	// WaitTimeout is how long a skill's task may wait for a follow-up.
	WaitTimeout(skill string) time.Duration
}

// Admission is what a skill's policy says of a message that it lets in.
type Admission struct {
	Skill string
	// Approval makes the task wait for an approver, for at most Wait.
	Approval bool
	Wait     time.Duration
	// BaseURL is kept with the message, for a worker that does not know where
	// the api is and must tell an action where to report.
	BaseURL string
}

// Service is the A2A operations. Each checks the caller's scope, validates its
// request and sees only the caller's tasks.
type Service struct {
	log     *Log
	skills  Skills
	configs *callbacks.Configs
	limits  wire.Limits
	accepts batch.Batcher[*newTask, bool]
	quota   quota
	watches watches
}

// NewService returns the operations. configs is nil if push is not supported.
func NewService(log *Log, skills Skills, configs *callbacks.Configs, listener *postgres.Listener) *Service {
	s := &Service{log: log, skills: skills, configs: configs, limits: log.limits}
	s.accepts.Run = s.acceptAll
	s.accepts.Compare = func(a, b *newTask) int { return bytes.Compare(a.head.Key[:], b.head.Key[:]) }
	s.accepts.Bytes = func(t *newTask) int { return eventlog.Bytes(t.events) }
	s.quota.db, s.quota.limit, s.quota.accounts = log.db, log.limits.UnfinishedTasks, map[string]*account{}
	s.watches.closed = make(chan struct{})
	listener.On(appendedChannel, s.watches.notified, s.watches.wakeAll)
	return s
}

// Log is for what lies outside A2A: reports and approvals.
func (s *Service) Log() *Log { return s.log }

// Configs is for seeing and mending deliveries. It is nil if push is not supported.
func (s *Service) Configs() *callbacks.Configs { return s.configs }

// Close ends every stream and blocking send. Their tasks go on.
func (s *Service) Close() { close(s.watches.closed) }

// Find returns the caller's task, if the caller has the scope. field names the
// id in an error.
func (s *Service) Find(ctx context.Context, caller identity.Caller, scope, field, id string) (*Head, error) {
	if err := caller.Require(scope); err != nil {
		return nil, err
	}
	if err := s.limits.CheckID(field, id); err != nil {
		return nil, err
	}
	return s.log.Find(ctx, caller.Principal, id)
}

// Get is GetTask.
func (s *Service) Get(ctx context.Context, caller identity.Caller, req *wire.TaskRequest) (*wire.Task, error) {
	if err := wire.CheckHistoryLength("historyLength", req.HistoryLength); err != nil {
		return nil, err
	}
	head, err := s.Find(ctx, caller, identity.ScopeRead, "id", req.ID)
	if err != nil {
		return nil, err
	}
	task, err := s.log.Task(ctx, head.Key, head.LastSeq, true)
	if err == nil {
		task.KeepHistory(req.HistoryLength)
	}
	return task, err
}

// Cancel is CancelTask.
func (s *Service) Cancel(ctx context.Context, caller identity.Caller, req *wire.TaskRequest) (*wire.Task, error) {
	head, err := s.Find(ctx, caller, identity.ScopeWrite, "id", req.ID)
	if err == nil {
		head, err = s.log.Cancel(ctx, head)
	}
	if err != nil {
		return nil, err
	}
	return s.log.Task(ctx, head.Key, head.LastSeq, true)
}
