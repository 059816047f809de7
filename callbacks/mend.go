package callbacks

import (
	"context"
	_ "embed"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed mend.sql
	mendQueries       string
	reviving          = strings.NewReplacer("{revive}", postgres.Named(mendQueries, "revive"))
	replaySQL         = reviving.Replace(postgres.Named(mendQueries, "replay"))
	resumeSQL         = reviving.Replace(postgres.Named(mendQueries, "resume"))
	replaceSecretsSQL = reviving.Replace(postgres.Named(mendQueries, "replaceSecrets"))
	resumeEndpointSQL = reviving.Replace(postgres.Named(mendQueries, "resumeEndpoint"))
	replayEndpointSQL = reviving.Replace(postgres.Named(mendQueries, "replayEndpoint"))
	pauseSQL          = postgres.Named(mendQueries, "pause")
	unpauseSQL        = postgres.Named(mendQueries, "unpause")
	closeAllSQL       = postgres.Named(mendQueries, "closeAll")
)

const resumeAtOnce = 1000

// Replay sends a config its task's events from number from on, under new
// webhook ids. A number past its cursor skips events.
func (c *Configs) Replay(ctx context.Context, d *Delivery, from int) (*Delivery, error) {
	if last := d.Cursor + d.Lag; from < 1 || from > last+1 {
		return nil, wire.Invalid("from", "must be from 1 to %d, since the task has %d events", last+1, last)
	}
	return c.mend(ctx, d, replaySQL, from, newPrefix(d.Task))
}

// Resume has a config tried again now, from its cursor, whatever its state.
func (c *Configs) Resume(ctx context.Context, d *Delivery) (*Delivery, error) {
	return c.mend(ctx, d, resumeSQL)
}

// NewSecrets replace a config's. Nil keeps one, and an empty value removes it.
type NewSecrets struct {
	Token          *string              `json:"token"`
	Authentication *wire.Authentication `json:"authentication"`
}

// ReplaceSecrets also resumes the config. Its cursor and webhook ids stay.
func (c *Configs) ReplaceSecrets(ctx context.Context, d *Delivery, given NewSecrets) (*Delivery, error) {
	if given.Token == nil && given.Authentication == nil {
		return nil, wire.Invalid("token", "or authentication is required")
	}
	stored, err := postgres.Rows[storedConfig](ctx, c.DB, getSQL, d.Task, d.ConfigID)
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 {
		return nil, ErrNoConfig
	}
	to := binding{d.Principal, d.Task, d.ConfigID, stored[0].URL}
	kept, err := openSecrets(c.Keys, stored[0].Sealed, to)
	if err != nil && (given.Token == nil || given.Authentication == nil) {
		return nil, wire.Errorf(wire.Conflict, "the stored secrets cannot be opened, so give both token and authentication")
	}
	if given.Token == nil {
		given.Token = &kept.token
	}
	if given.Authentication == nil {
		given.Authentication = &wire.Authentication{Scheme: kept.scheme, Credentials: kept.credentials}
	}
	if err := c.Limits.CheckPushSecrets("", *given.Token, given.Authentication); err != nil {
		return nil, err
	}
	return c.mend(ctx, d, replaceSecretsSQL, to.url, newSecrets(*given.Token, given.Authentication).seal(c.Keys, to))
}

func (c *Configs) mend(ctx context.Context, d *Delivery, sql string, args ...any) (*Delivery, error) {
	err := c.DB.Pipeline(ctx, func(b *pgx.Batch) {
		lockTask(b, d.Task)
		b.Queue(sql, append([]any{d.Task, d.ConfigID}, args...)...)
		jobs.EnqueueDeliveries(b, jobs.Lane{Principal: d.Principal, Name: d.Endpoint})
	})
	if err != nil {
		return nil, err
	}
	return c.Delivery(ctx, d.Task, d.ConfigID)
}

// ResumeEndpoint closes an endpoint's breakers, and has its dead, parked and
// retrying configs tried now. It returns how many those were.
func (c *Configs) ResumeEndpoint(ctx context.Context, principal, endpoint string) (resumed int, err error) {
	if err := c.Limits.CheckID("endpoint_id", endpoint); err != nil {
		return 0, err
	}
	if _, err := c.DB.Exec(ctx, closeAllSQL, endpoint, principal); err != nil {
		return 0, err
	}
	return c.reviveAll(ctx, resumeEndpointSQL, principal, endpoint)
}

// ReplayEndpoint is ResumeEndpoint, but each config starts again from its task's
// first event, under new webhook ids.
func (c *Configs) ReplayEndpoint(ctx context.Context, principal, endpoint string) (replayed int, err error) {
	// The breakers close last, or what they parked would leave before it is replayed.
	if replayed, err = c.reviveAll(ctx, replayEndpointSQL, principal, endpoint); err == nil {
		_, err = c.DB.Exec(ctx, closeAllSQL, endpoint, principal)
	}
	return replayed, err
}

// Pause parks each of an endpoint's configs when a sender next takes it up. Until
// Unpause none is probed or given up on, whatever its owner asks.
func (c *Configs) Pause(ctx context.Context, principal, endpoint, origin string) error {
	_, err := c.DB.Exec(ctx, pauseSQL, endpoint, principal, origin)
	return err
}

// Unpause ends an endpoint's pause, if it has one.
func (c *Configs) Unpause(ctx context.Context, endpoint string) error {
	_, err := c.DB.Exec(ctx, unpauseSQL, endpoint)
	return err
}

func (c *Configs) reviveAll(ctx context.Context, sql, principal, endpoint string) (resumed int, err error) {
	for last := (configKey{}); ; {
		var batch []configKey
		err := c.DB.Pipeline(ctx, func(b *pgx.Batch) {
			postgres.Collect(b.Queue(sql, endpoint, principal, last.Task, last.ID, resumeAtOnce), &batch, pgx.RowToStructByPos[configKey])
			jobs.EnqueueDeliveries(b, jobs.Lane{Principal: principal, Name: endpoint})
		})
		if err != nil {
			return resumed, err
		}
		if resumed += len(batch); len(batch) < resumeAtOnce {
			return resumed, nil
		}
		last = batch[len(batch)-1]
	}
}
