package tasks

import (
	"cmp"
	"context"
	_ "embed"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/identity"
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

// maxTotalSize caps totalSize, so that a page costs the same however much is stored.
const maxTotalSize = 1000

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
	rows, page.NextPageToken = cutPage(rows, size)
	page.Tasks, err = s.foldAll(ctx, rows, req)
	return page, err
}

func (s *Service) foldAll(ctx context.Context, rows []listed, req *wire.ListTasksRequest) ([]*wire.Task, error) {
	return loadPage(rows, func(row listed) (*wire.Task, error) {
		task, err := s.log.Task(ctx, row.Key, row.LastSeq, req.IncludeArtifacts)
		if err != nil {
			return nil, err
		}
		task.KeepHistory(req.HistoryLength)
		if req.IncludeArtifacts && task.Artifacts == nil {
			task.Artifacts = []wire.Artifact{}
		}
		return task, nil
	})
}
