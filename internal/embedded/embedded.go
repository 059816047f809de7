// Package embedded runs a private Postgres server that lives exactly as long as
// this process needs it.
//
// The server runs under a supervisor, which is the importing program started a
// second time. Importing this package is all that a program or a test binary
// has to do for that to work.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	loopback  = "127.0.0.1"
	superuser = "postgres"

	// startTimeout leaves room for crash recovery of a full write-ahead log.
	startTimeout = 5 * time.Minute
	pollInterval = 20 * time.Millisecond
	// portAttempts covers another program taking the chosen port before Postgres binds it.
	portAttempts = 3

	sqlStateInvalidPassword = "28P01"
)

// ErrInUse means that a running process already keeps its Postgres in the directory.
var ErrInUse = errors.New("in use by another Postrider process")

var errPortTaken = errors.New("another program took the port chosen for Postgres")

// Postgres is a running server. It listens on loopback only, with fsync on.
type Postgres struct {
	url  string
	stop func() error
}

// Start returns once a server that keeps its data under dir accepts
// connections. An empty dir makes a throwaway server, whose data is removed
// when it ends.
//
// ctx bounds only the start. The server then runs until Stop, or until this
// process ends in any way. Signals from the terminal do not reach it.
func Start(ctx context.Context, dir string) (*Postgres, error) {
	for attempt := 1; ; attempt++ {
		postgres, err := start(ctx, dir)
		if err == nil {
			return postgres, nil
		}
		if !errors.Is(err, errPortTaken) || attempt == portAttempts {
			return nil, fmt.Errorf("start embedded Postgres: %w", err)
		}
	}
}

// URL connects to the server as its superuser. It holds the password, so keep it out of logs.
func (p *Postgres) URL() string { return p.url }

// Stop disconnects all clients and returns when the server's processes have
// ended. It also reports a server that died earlier. Later calls give the same result.
func (p *Postgres) Stop() error { return p.stop() }

func start(ctx context.Context, dir string) (_ *Postgres, err error) {
	cluster, release, err := openCluster(dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = release() // The start's own error is the one to report.
		}
	}()

	password, err := cluster.password()
	if err != nil {
		return nil, err
	}
	account, err := cluster.account()
	if err != nil {
		return nil, err
	}
	binDir, err := findBinaries(ctx, cluster, account)
	if err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	supervisor, err := launch(plan{Cluster: cluster, Account: account, BinDir: binDir, Port: port})
	if err != nil {
		return nil, err
	}

	address := superuserURL(password, port)
	if err := awaitConnection(ctx, address, cluster, supervisor); err != nil {
		_ = supervisor.stop() // err already says why it failed.
		return nil, err
	}
	return &Postgres{
		url:  address,
		stop: sync.OnceValue(func() error { return errors.Join(supervisor.stop(), release()) }),
	}, nil
}

func awaitConnection(ctx context.Context, address string, cluster cluster, supervisor *supervisor) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout,
		fmt.Errorf("no connection after %s; see %s", startTimeout, cluster.path(logFile)))
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, address)
		if err == nil {
			return conn.Close(ctx)
		}
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == sqlStateInvalidPassword {
			return fmt.Errorf("the database refuses the password in %s: restore that file, or remove %s to start afresh",
				cluster.path(passwordFile), cluster.Dir)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-supervisor.exited:
			err := supervisor.stop()
			if err != nil && strings.Contains(err.Error(), "Address already in use") {
				return errPortTaken
			}
			return errors.Join(errors.New("it ended before accepting connections"), err)
		case <-time.After(pollInterval):
		}
	}
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return "", fmt.Errorf("find a free port: %w", err)
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}
