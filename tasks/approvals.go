package tasks

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed approvals.sql
	approvalQueries string
	unapprovedSQL   = postgres.Named(approvalQueries, "unapproved")

	errNoApproval = wire.Errorf(wire.NotFound, "there is no such approval")
)

// Approval is a message that waits for a decision, with all that its action would get.
type Approval struct {
	// ID names the task and the message, so a decision never applies to a later one.
	ID        string         `json:"id"`
	TaskID    string         `json:"task_id"`
	Principal string         `json:"principal"`
	Skill     string         `json:"skill"`
	Input     jsontext.Value `json:"input"`
	Message   *wire.Message  `json:"message"`
	Metadata  wire.Metadata  `json:"metadata,omitzero"`
	Since     time.Time      `json:"since"`
	ExpiresAt *time.Time     `json:"expires_at,omitzero"`
}

// ApprovalPage is some of the waiting approvals, oldest first.
type ApprovalPage struct {
	Approvals     []Approval `json:"approvals"`
	NextPageToken string     `json:"next_page_token"`
}

// Decision is an approver's answer, as the task's log keeps it.
type Decision struct {
	ID       string `json:"id"`
	Decision string `json:"decision"`
	By       string `json:"by"`
	Reason   string `json:"reason,omitzero"`
}

// Approvals lists what the approver may decide: never its own messages.
func (l *Log) Approvals(ctx context.Context, approver identity.Caller, pageSize *wire.Int, pageToken string) (*ApprovalPage, error) {
	size, sizeErr := wire.PageSize(pageSize)
	from, tokenErr := parsePageToken(pageToken)
	if err := cmp.Or(approver.Require(identity.ScopeApprove), sizeErr, tokenErr); err != nil {
		return nil, err
	}
	if pageToken == "" {
		from = listed{}
	}
	rows, err := postgres.Rows[unapproved](ctx, l.db, unapprovedSQL, approver.Principal, from.Updated, from.Key, size+1)
	if err != nil {
		return nil, err
	}
	page := &ApprovalPage{}
	rows, page.NextPageToken = cutPage(rows, size)
	page.Approvals, err = loadPage(rows, func(row unapproved) (Approval, error) { return l.approval(ctx, row) })
	return page, err
}

type unapproved struct {
	listed
	Deadline *time.Time
}

func (l *Log) approval(ctx context.Context, row unapproved) (Approval, error) {
	head, err := l.Head(ctx, row.Key)
	if err != nil {
		return Approval{}, err
	}
	if head.Phase != Unapproved {
		return Approval{}, eventlog.ErrGone // decided since it was listed
	}
	turn, err := l.Turn(ctx, head)
	if err != nil {
		return Approval{}, err
	}
	input, err := turn.Input()
	return Approval{
		ID: fmt.Sprintf("%s_%d", head.Key, head.TurnSeq), TaskID: head.ID, Principal: head.Principal, Skill: head.Skill,
		Input: input, Message: turn.Message, Metadata: turn.Metadata, Since: row.Updated, ExpiresAt: row.Deadline,
	}, err
}

// Decide approves or denies a message, and records who did in its task's log.
func (l *Log) Decide(ctx context.Context, approver identity.Caller, id string, approve bool, reason string) (*Decision, error) {
	if err := approver.Require(identity.ScopeApprove); err != nil {
		return nil, err
	}
	if len(reason) > l.limits.URLBytes {
		return nil, wire.Invalid("reason", "is longer than %d bytes", l.limits.URLBytes)
	}
	keyText, seqText, _ := strings.Cut(id, "_")
	key, keyErr := uuid.Parse(keyText)
	seq, seqErr := strconv.Atoi(seqText)
	if keyErr != nil || seqErr != nil {
		return nil, errNoApproval
	}
	head, err := l.Head(ctx, key)
	switch {
	case errors.Is(err, ErrNotFound):
		return nil, errNoApproval
	case err != nil:
		return nil, err
	case head.Principal == approver.Principal:
		return nil, wire.Errorf(wire.Forbidden, "a message must be decided by another principal than its sender")
	}

	decision, state := &Decision{ID: id, Decision: "denied", By: approver.Principal, Reason: reason}, wire.Rejected
	w := &write{head: head, phase: Done, tellAction: head.RunSeq > 0}
	if approve {
		decision.Decision, state, w.phase, w.tellAction = "approved", wire.Submitted, Queued, false
	}
	event := wire.StatusEvent(state, strings.TrimSuffix(decision.Decision+" by "+decision.By+": "+reason, ": "))
	record, err := wire.Encode(map[string]any{"approval": decision})
	event.StatusUpdate.Metadata = wire.Metadata{"postrider": record}
	if err = cmp.Or(err, w.add(event)); err != nil {
		return nil, err
	}
	if head.Phase == Unapproved && head.TurnSeq == seq {
		if length, err := l.append(ctx, w); length > 0 || err != nil {
			return decision, err
		}
	}
	return nil, wire.Errorf(wire.Conflict, "the message no longer waits: it was decided, canceled or timed out")
}
