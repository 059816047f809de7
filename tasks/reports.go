package tasks

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

// ReportPath is where actions post their reports.
const ReportPath = "/api/v1/reports"

const (
	reportTokenPrefix = "rpt_"
	reportTokenBytes  = 16 + 32 // the task's key, and the secret
)

var errReportToken = wire.Errorf(wire.Unauthenticated, "the report token is missing or wrong, or its run was replaced by a later one")

// NewReportToken returns a token for one run of a task, and the hash that the
// run must store before it gives the token out. The next claim erases it.
func NewReportToken(task uuid.UUID) (token string, hash []byte) {
	raw := make([]byte, reportTokenBytes)
	_, _ = rand.Read(raw[copy(raw, task[:]):]) // never fails
	token = reportTokenPrefix + base64.RawURLEncoding.EncodeToString(raw)
	return token, hashReportToken(token)
}

func hashReportToken(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// Reporter returns the task that a report token is for.
func (l *Log) Reporter(ctx context.Context, token string) (*Head, error) {
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, reportTokenPrefix))
	if err != nil || len(raw) != reportTokenBytes {
		return nil, errReportToken
	}
	head, err := l.Head(ctx, uuid.UUID(raw[:16]))
	if errors.Is(err, ErrNotFound) || err == nil && subtle.ConstantTimeCompare(head.ReportHash, hashReportToken(token)) != 1 {
		return nil, errReportToken
	}
	return head, err
}

// Report appends an action's output from outside its run, all of it or none.
// head comes from Reporter. A repeat of an idempotency key, which may be empty,
// succeeds and adds nothing. wait bounds a wait for input that the report begins.
func (l *Log) Report(ctx context.Context, head *Head, idempotencyKey string, events []wire.Event, wait time.Duration) error {
	events, err := Normalise(l.limits, events)
	if err != nil {
		return err
	}
	w := &write{head: head}
	if idempotencyKey != "" {
		w.once = pgtype.UUID{Bytes: wire.DeriveKey("report", string(head.ReportHash), idempotencyKey), Valid: true}
	}
	for _, event := range events {
		if err := w.add(event); err != nil {
			return err
		}
	}
	w.settle(wait)

	for {
		refusal := l.refuseReport(w, head.ReportHash)
		if refusal == nil {
			if length, err := l.append(ctx, w); length > 0 || err != nil && !postgres.Duplicate(err) {
				return err
			}
		}
		if w.once.Valid {
			if earlier, err := l.findOnce(ctx, w.once.Bytes); earlier != nil || err != nil {
				return err
			}
		}
		if refusal != nil {
			return refusal
		}
		// The task has moved on, if only from running to detached.
		current, err := l.Head(ctx, head.Key)
		if err != nil {
			return err
		}
		retry := *w
		retry.head = current
		w = &retry
	}
}

func (l *Log) refuseReport(w *write, hash []byte) error {
	switch head := w.head; {
	case head.Phase == Done:
		return wire.Errorf(wire.Conflict, "the task has ended as %s", head.State)
	case head.Phase != Running && head.Phase != Detached || subtle.ConstantTimeCompare(head.ReportHash, hash) != 1:
		return wire.Errorf(wire.Conflict, "the run that this token belongs to has ended")
	default:
		return l.checkRoom(head.LastSeq, head.Bytes, w.events)
	}
}

// Report is Log.Report, with the wait timeout of the task's skill.
func (s *Service) Report(ctx context.Context, head *Head, idempotencyKey string, events []wire.Event) error {
	if err := s.limits.CheckOptionalID("Idempotency-Key", idempotencyKey); err != nil {
		return err
	}
	return s.log.Report(ctx, head, idempotencyKey, events, s.skills.WaitTimeout(head.Skill))
}
