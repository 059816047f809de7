package tasks

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/wire"
)

// pageBytes cuts short a page of large tasks.
const pageBytes = 64 << 20

var (
	errPageToken = wire.Invalid("pageToken", "is not one that this server gave")
	endOfTime    = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
)

// listed is a task's row in a list of tasks or approvals.
type listed struct {
	Key            uuid.UUID
	Updated        time.Time
	LastSeq, Bytes int
}

func (l listed) row() listed { return l }

// cutPage returns the rows that fit a page, and a token if any are left.
func cutPage[Row interface{ row() listed }](rows []Row, size int) (page []Row, next string) {
	taken := 0
	for bytes := 0; taken < min(size, len(rows)) && bytes < pageBytes; taken++ {
		bytes += rows[taken].row().Bytes
	}
	if taken < len(rows) {
		next = rows[taken-1].row().pageToken()
	}
	return rows[:taken], next
}

// loadPage loads rows side by side, so that their reads share statements. It
// leaves out those for which load returns eventlog.ErrGone.
func loadPage[Row, Item any](rows []Row, load func(Row) (Item, error)) ([]Item, error) {
	items, failures := make([]Item, len(rows)), make([]error, len(rows))
	var loading sync.WaitGroup
	for i, row := range rows {
		loading.Go(func() { items[i], failures[i] = load(row) })
	}
	loading.Wait()
	page := items[:0]
	for i, err := range failures {
		if err == nil {
			page = append(page, items[i])
		} else if !errors.Is(err, eventlog.ErrGone) {
			return nil, err
		}
	}
	return page, nil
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
