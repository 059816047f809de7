package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// startPatience is how long a starting process waits for Postgres to come up.
const startPatience = 15 * time.Second

// Await repeats a step of a process's start while Postgres is not up yet, or is
// too busy to answer. It does not wait for one that refuses the user or the database.
func Await(ctx context.Context, step func(context.Context) error) error {
	var deadline time.Time
	for {
		err := step(ctx)
		if !comingUp(err) {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(startPatience)
			slog.Warn("waiting for Postgres", "for", startPatience, "error", err)
		} else if time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func comingUp(err error) bool {
	if _, answered := errors.AsType[*pgconn.PgError](err); answered {
		return hasCode(err, "53", "57") // no room yet, or starting up
	}
	_, network := errors.AsType[net.Error](err)
	return network || hungUp(err) || errors.Is(err, pgconn.ErrReadOnlyConnection)
}

// Reach returns nil if url accepts a connection.
func Reach(ctx context.Context, url string) error {
	conn, err := connect(ctx, url)
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// Pooled reports whether connections to url share their sessions, as behind a
// pooler in transaction mode. There, a lock or a LISTEN would be left with a stranger.
func Pooled(ctx context.Context, url string) (bool, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	var conns [2]*pgx.Conn
	for i := range conns {
		conn, err := connect(ctx, url)
		if err != nil {
			return false, err
		}
		defer func() { _ = conn.Close(ctx) }()
		conns[i] = conn
	}
	// In this order, neither reusing the last session nor taking turns looks like two sessions.
	var sessions [4]string
	for i, conn := range []*pgx.Conn{conns[0], conns[0], conns[1], conns[0]} {
		const session = "SELECT pg_backend_pid() || ' ' || pg_postmaster_start_time()"
		if err := conn.QueryRow(ctx, session, pgx.QueryExecModeSimpleProtocol).Scan(&sessions[i]); err != nil {
			return false, err
		}
	}
	return sessions[0] != sessions[1] || sessions[0] == sessions[2] || sessions[0] != sessions[3], nil
}

func connect(ctx context.Context, url string) (*pgx.Conn, error) {
	config, err := ParseURL(url)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return nil, fmt.Errorf("connect to Postgres: %w", err)
	}
	return conn, nil
}
