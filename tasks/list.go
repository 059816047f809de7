package tasks

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed list.sql
	listQueries       string
	byStateSQL        = postgres.Named(listQueries, "byState")
	countByStateSQL   = postgres.Named(listQueries, "countByState")
	byContextSQL      = postgres.Named(listQueries, "byContext")
	countByContextSQL = postgres.Named(listQueries, "countByContext")
)

const (
	// maxTotalSize caps totalSize, so that a page costs the same however much is stored.
	maxTotalSize = 1000
	// pageBytes cuts short a page of large tasks.
	pageBytes = 64 << 20
)

var (
	errPageToken = wire.Invalid("pageToken", "is not one that this server gave")
	endOfTime    = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
)

type listed struct {
	Key            uuid.UUID
	Updated        time.Time
	LastSeq, Bytes int
}

// List is ListTasks: the most recently updated first.
func (s *Service) List(ctx context.Context, caller identity.Caller, req *wire.ListTasksRequest) (*wire.TaskPage, error) {
	size, sizeErr := wire.PageSize(req.PageSize)
	states, stateErr := wire.StateFilter(req.Status)
	from, tokenErr := parsePageToken(req.PageToken)
	if err := cmp.Or(caller.Require(identity.ScopeRead), sizeErr, stateErr, tokenErr,
		s.limits.CheckOptionalID("contextId", req.ContextID), wire.CheckHistoryLength("historyLength", req.HistoryLength),
	); err != nil {
		return nil, err
	}

	rowsSQL, countSQL, inContext := byStateSQL, countByStateSQL, []any(nil)
	if req.ContextID != "" {
		rowsSQL, countSQL, inContext = byContextSQL, countByContextSQL, []any{req.ContextID}
	}
	filter := []any{caller.Principal, postgres.Column(states, wire.State.Number), req.StatusTimestampAfter}
	var rows []listed
	var total []int
	err := s.log.db.Pipeline(ctx, func(b *pgx.Batch) {
		postgres.Collect(b.Queue(rowsSQL, slices.Concat(filter, []any{from.Updated, from.Key, size + 1}, inContext)...), &rows, pgx.RowToStructByPos[listed])
		postgres.Collect(b.Queue(countSQL, slices.Concat(filter, []any{maxTotalSize}, inContext)...), &total, pgx.RowTo[int])
	})
	if err != nil {
		return nil, err
	}

	page := &wire.TaskPage{PageSize: size, TotalSize: total[0]}
	taken := 0
	for bytes := 0; taken < min(size, len(rows)) && bytes < pageBytes; taken++ {
		bytes += rows[taken].Bytes
	}
	if taken < len(rows) {
		page.NextPageToken = rows[taken-1].pageToken()
	}
	page.Tasks, err = s.foldAll(ctx, rows[:taken], req)
	return page, err
}

func (s *Service) foldAll(ctx context.Context, rows []listed, req *wire.ListTasksRequest) ([]*wire.Task, error) {
	tasks := make([]*wire.Task, len(rows))
	var group errgroup.Group // side by side, so that their reads share statements
	for i, row := range rows {
		group.Go(func() error {
			task, err := s.log.Task(ctx, row.Key, row.LastSeq, req.IncludeArtifacts)
			if errors.Is(err, eventlog.ErrGone) {
				return nil
			} else if err != nil {
				return err
			}
			task.KeepHistory(req.HistoryLength)
			if req.IncludeArtifacts && task.Artifacts == nil {
				task.Artifacts = []wire.Artifact{}
			}
			tasks[i] = task
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(tasks, func(task *wire.Task) bool { return task == nil }), err
}

// A page token is a place in the order. It grants nothing, so it is not signed.
func (l listed) pageToken() string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(l.Key[:], uint64(l.Updated.UnixMicro())))
}

func parsePageToken(token string) (listed, error) {
	if token == "" {
		return listed{Updated: endOfTime}, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(raw) != 24 {
		return listed{}, errPageToken
	}
	micros := binary.BigEndian.Uint64(raw[16:])
	if micros > uint64(endOfTime.UnixMicro()) {
		return listed{}, errPageToken
	}
	return listed{Key: uuid.UUID(raw[:16]), Updated: time.UnixMicro(int64(micros))}, nil
}
