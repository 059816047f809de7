// Package postgres is the one way to the database: pipelines under fixed
// settings, named queries, notifications, and telling outages from mistakes.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// ApplicationName marks our sessions, so that a stalled one can be ended.
const ApplicationName = "postrider"

// Timeout bounds a round trip whose context has no deadline of its own.
const Timeout = 8 * time.Second

// A plan is cached for a connection's life, and one made while a table was
// small must still suit it when it is large: so no scans but by index.
//
// For the same reason a batch joins as `t.key = ANY (ARRAY[i.key])`. That is
// no merge or hash clause, which leaves one plan: an index probe per item, in
// the order of the items, which is also the order in which rows get locked.
//
// $1 keeps the settings to one transaction. PgBouncer would refuse them as startup parameters.
const (
	planSettings = `SELECT set_config('plan_cache_mode', 'force_generic_plan', $1),
	set_config('enable_seqscan', 'off', $1), set_config('enable_bitmapscan', 'off', $1), set_config('jit', 'off', $1)`
	allSettings = planSettings + `, set_config('lock_timeout', '1s', $1)`
)

// Sessions says who else uses the sessions of a pool, and so which settings
// can be made once. The others start every transaction.
type Sessions int

const (
	// Own sessions serve only this package.
	Own Sessions = iota
	// WithRiver sessions serve River too, whose reindexing must wait for locks.
	WithRiver
	// BehindPooler sessions pass to strangers. They keep no prepared statements
	// either, unless the URL asks for them with default_query_exec_mode.
	BehindPooler
)

// DB is a pool of connections, or one open transaction.
type DB struct {
	pool     *pgxpool.Pool
	sessions Sessions
	tx       pgx.Tx
}

// ParseURL reads a connection string. Its error never repeats the string.
// Of several hosts, a connection takes the first that is writable.
func ParseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("the Postgres URL cannot be read: write it as postgres://user:password@host:5432/database")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 3 * time.Second
	}
	if first := config.ConnConfig; first.ValidateConnect == nil && slices.ContainsFunc(first.Fallbacks, func(other *pgconn.FallbackConfig) bool {
		return other.Host != first.Host || other.Port != first.Port
	}) {
		first.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	return config, nil
}

// Open returns a pool of at most size connections, made as they are needed.
func Open(ctx context.Context, url string, size int, sessions Sessions) (*DB, error) {
	config, err := ParseURL(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns, config.AfterConnect = int32(size), sessions.setUp
	config.ConnConfig.RuntimeParams["application_name"] = ApplicationName
	if sessions == BehindPooler && !strings.Contains(url, "default_query_exec_mode") {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connect to Postgres: %w", err)
	}
	return &DB{pool: pool, sessions: sessions}, nil
}

func (s Sessions) setUp(ctx context.Context, conn *pgx.Conn) (err error) {
	sizeByteaArrays(conn.TypeMap())
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	switch s {
	case Own:
		_, err = conn.Exec(ctx, allSettings, pgx.QueryExecModeExec, false)
	case WithRiver:
		_, err = conn.Exec(ctx, planSettings, pgx.QueryExecModeExec, false)
	case BehindPooler:
	}
	return err
}

// Pool is for libraries that run their own statements.
func (db *DB) Pool() *pgxpool.Pool { return db.pool }

// Close waits for the connections in use and closes all.
func (db *DB) Close() { db.pool.Close() }

// Pipeline runs the queued statements in one round trip and one transaction.
// Each statement sees what was committed before it began. What the callbacks
// read counts only if Pipeline returns nil; after an error that is
// Unavailable, the transaction may or may not have committed.
func (db *DB) Pipeline(ctx context.Context, queue func(*pgx.Batch)) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	var batch pgx.Batch
	if db.sessions != Own {
		batch.Queue(allSettings, true)
	}
	queue(&batch)
	if db.tx != nil {
		return db.tx.SendBatch(ctx, &batch).Close()
	}
	err := db.pool.SendBatch(ctx, &batch).Close()
	if disconnected(err) {
		db.pool.Reset() // its other connections are most likely dead too
	}
	return err
}

// Transaction commits if work returns nil. It holds a connection and its row
// locks across round trips, so prefer Pipeline, and wait on nothing else in it.
func (db *DB) Transaction(ctx context.Context, work func(tx *DB) error) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	return pgx.BeginFunc(ctx, db.pool, func(tx pgx.Tx) error { return work(&DB{pool: db.pool, sessions: db.sessions, tx: tx}) })
}

func bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, has := ctx.Deadline(); has {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, Timeout)
}
