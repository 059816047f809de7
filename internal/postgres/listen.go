package postgres

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	probeChannel = "postrider_probe"
	// A connection that is this quiet must prove that it still hears.
	quietPeriod = 10 * time.Second
	probeWait   = 2 * time.Second
)

// Listener receives the notifications of a process on one connection.
type Listener struct {
	db       *DB
	url      string
	channels map[string]func(payload string)
	missed   []func()
}

// NewListener returns a listener that will connect to url, and probe through db.
func NewListener(db *DB, url string) *Listener {
	return &Listener{db: db, url: url, channels: map[string]func(string){probeChannel: func(string) {}}}
}

// On registers a channel before Run. missed is called whenever notifications
// may have been lost, and every second or so while that lasts: it must look
// for itself. Neither function may block.
func (l *Listener) On(channel string, notified func(payload string), missed func()) {
	l.channels[channel] = notified
	l.missed = append(l.missed, missed)
}

// Run listens, and reconnects, until ctx ends.
func (l *Listener) Run(ctx context.Context) {
	for warned := false; ; {
		heard, err := l.listen(ctx)
		if ctx.Err() != nil {
			return
		}
		if heard || !warned {
			slog.Warn("notifications are not arriving; polling until they do", "error", err)
			warned = true
		}
		l.catchUp()
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

func (l *Listener) catchUp() {
	for _, missed := range l.missed {
		missed()
	}
}

func (l *Listener) listen(ctx context.Context) (heard bool, err error) {
	config, err := ParseURL(l.url)
	if err != nil {
		return false, err
	}
	config.ConnConfig.RuntimeParams["application_name"] = ApplicationName + " listener"
	setUp, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(setUp, config.ConnConfig)
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close(setUp) }()
	for channel := range l.channels {
		if _, err := conn.Exec(setUp, "LISTEN "+channel); err != nil {
			return false, err
		}
	}
	l.catchUp()

	for ; ; heard = true {
		if _, err := l.db.Exec(ctx, "SELECT pg_notify($1, '')", probeChannel); err != nil {
			return heard, err
		}
		if err := l.receive(ctx, conn, probeWait); err != nil {
			return heard, errors.Join(errors.New("a probe went unheard"), err)
		}
		for err == nil {
			err = l.receive(ctx, conn, quietPeriod)
		}
		if !pgconn.Timeout(err) || conn.IsClosed() {
			return true, err
		}
		err = nil
	}
}

func (l *Listener) receive(ctx context.Context, conn *pgx.Conn, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	notification, err := conn.WaitForNotification(ctx)
	if err != nil {
		return err
	}
	if notified := l.channels[notification.Channel]; notified != nil {
		notified(notification.Payload)
	}
	return nil
}
