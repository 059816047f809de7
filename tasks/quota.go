package tasks

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

const recountAfter = 30 * time.Second

var unfinishedStates = []int16{wire.Submitted.Number(), wire.Working.Number(), wire.InputRequired.Number(), wire.AuthRequired.Number()}

// quota limits each principal's unfinished tasks without counting them at
// every send. A replica counts, spends a sixteenth of the room that was left,
// and counts again: rarely while there is much room, and always near the limit.
type quota struct {
	db    *postgres.DB
	limit int

	mu       sync.Mutex
	accounts map[string]*account
	pruned   time.Time
}

type account struct {
	mu       sync.Mutex
	credit   int
	unsaved  int // admitted here, and perhaps not yet in a count
	expires  time.Time
	full     bool
	failure  error
	failedAt time.Time
	used     time.Time // guarded by the quota's lock
}

// admit takes room for one task. Call saved once it is stored, or is not.
func (q *quota) admit(ctx context.Context, principal string) (saved func(), err error) {
	a, arrived := q.account(principal), time.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	if arrived.Before(a.failedAt) {
		return nil, a.failure // or each waiter would sit out the same timeout in turn
	}
	if began := time.Now(); began.After(a.expires) || a.credit == 0 && !a.full {
		counts, err := postgres.Values[int](context.WithoutCancel(ctx), q.db, unfinishedSQL, principal, unfinishedStates, q.limit)
		if err != nil {
			a.failure, a.failedAt = err, time.Now()
			return nil, err
		}
		room := q.limit - counts[0] - a.unsaved
		a.credit, a.full, a.expires = max(1, room/16), room <= 0, began.Add(recountAfter)
		if a.full {
			// Refusals may use a tenth of one connection's time.
			a.expires = began.Add(10 * time.Since(began))
		}
	}
	if a.full {
		refusal := wire.Errorf(wire.RateLimited, "a principal may have at most %d unfinished tasks: wait for some to end, or cancel them", q.limit)
		refusal.RetryAfter = time.Second
		return nil, refusal
	}
	a.credit--
	a.unsaved++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.unsaved--
	}, nil
}

func (q *quota) account(principal string) *account {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	if now.Sub(q.pruned) > recountAfter {
		q.pruned = now
		maps.DeleteFunc(q.accounts, func(_ string, a *account) bool { return now.Sub(a.used) > recountAfter })
	}
	a := q.accounts[principal]
	if a == nil {
		a = &account{}
		q.accounts[principal] = a
	}
	a.used = now
	return a
}
