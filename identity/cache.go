package identity

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postrider/postrider/internal/batch"
	"github.com/postrider/postrider/internal/postgres"
)

const (
	// RefreshPeriod is how often Cache.Refresh must be called.
	RefreshPeriod = 2 * time.Second
	// A cache that has not heard of revocations for this long answers nothing by itself.
	trustFor  = 4 * time.Second
	keepIdle  = 15 * time.Minute
	pruneEach = time.Minute
)

// Cache knows the stored credentials that are in use, so that a request costs
// no query. One query a period, for all of them, brings the revocations.
type Cache struct {
	db      *postgres.DB
	lookups batch.Batcher[digest, *Caller]

	mu        sync.RWMutex
	byDigest  map[digest]*cached
	refreshed time.Time

	// Only Refresh uses these. since is on the database's clock.
	since  *time.Time
	pruned time.Time
}

type cached struct {
	caller  Caller
	revoked chan struct{}
	used    atomic.Int64
}

func (c *cached) touch() { c.used.Store(time.Now().Unix()) }

// NewCache returns a cache of the credentials in db.
func NewCache(db *postgres.DB) *Cache {
	c := &Cache{db: db, byDigest: map[digest]*cached{}}
	c.lookups.Run = c.lookUp
	return c
}

func (c *Cache) find(ctx context.Context, hash digest) (Caller, error) {
	c.mu.RLock()
	known, trusted := c.byDigest[hash], time.Since(c.refreshed) < trustFor
	c.mu.RUnlock()
	if known != nil && trusted {
		return known.caller, nil
	}

	caller, err := c.lookups.Do(ctx, hash)
	if err != nil {
		return Caller{}, err
	}
	if caller == nil {
		return Caller{}, errInvalid
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known = c.byDigest[hash]; known == nil {
		known = &cached{caller: *caller, revoked: make(chan struct{})}
		known.caller.stored = known
		known.touch()
		c.byDigest[hash] = known
	}
	return known.caller, nil
}

func (c *Cache) lookUp(ctx context.Context, hashes []digest, out []*Caller) error {
	rows, err := postgres.Rows[struct {
		Hash      []byte
		Principal string
		Scopes    []string
		Left      *time.Duration
	}](ctx, c.db, findSQL, postgres.Column(hashes, func(hash digest) []byte { return hash[:] }))
	found := map[digest]*Caller{}
	for _, row := range rows {
		caller := &Caller{Principal: row.Principal, Scopes: row.Scopes}
		if row.Left != nil {
			caller.Expires = time.Now().Add(*row.Left)
		}
		found[digest(row.Hash)] = caller
	}
	for i, hash := range hashes {
		out[i] = found[hash]
	}
	return err
}

// Refresh ends the callers whose credentials were revoked.
func (c *Cache) Refresh(ctx context.Context) error {
	began := time.Now()
	rows, err := postgres.Rows[struct {
		Now     time.Time
		Revoked [][]byte
	}](ctx, c.db, revokedSinceSQL, c.since)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.since, c.refreshed = &rows[0].Now, began
	for _, hash := range rows[0].Revoked {
		if known := c.byDigest[digest(hash)]; known != nil {
			close(known.revoked)
			delete(c.byDigest, digest(hash))
		}
	}
	if began.Sub(c.pruned) > pruneEach {
		c.pruned = began
		maps.DeleteFunc(c.byDigest, func(_ digest, known *cached) bool { return began.Sub(time.Unix(known.used.Load(), 0)) > keepIdle })
	}
	return nil
}
