// Package callbacks keeps push configs, and delivers each task's events to
// them: in order, signed, and under a fenced cursor.
package callbacks

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/hex"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed configs.sql
	configQueries string
	lockTaskSQL   = postgres.Named(configQueries, "lockTask")
	createSQL     = postgres.Named(configQueries, "create")
	listSQL       = postgres.Named(configQueries, "list")
	getSQL        = postgres.Named(configQueries, "get")
	deleteSQL     = postgres.Named(configQueries, "delete")
)

// Configs stores push configs. Its callers have checked who owns the task.
type Configs struct {
	DB     *postgres.DB
	Keys   *crypto.KeyRing
	Policy *destination.Policy
	Limits wire.Limits
}

// Registration is a push config that was checked and sealed, ready to store.
type Registration struct {
	Task                                 uuid.UUID
	ID, Principal, Endpoint, Prefix, URL string
	Sealed                               []byte
	V03                                  bool
	secrets                              secrets
}

// Prepare checks a config, and gives it an id if it has none. Field names in
// errors start with prefix.
func (c *Configs) Prepare(prefix, principal string, task uuid.UUID, config *wire.PushConfig) (*Registration, error) {
	if err := c.Limits.CheckPushConfig(prefix, config); err != nil {
		return nil, err
	}
	origin, err := c.Policy.Check(config.URL)
	if err != nil {
		return nil, wire.Invalid(prefix+"url", "is refused: %v", err)
	}
	r := &Registration{
		Task: task, ID: config.ID, Principal: principal, URL: config.URL, V03: config.V03,
		Endpoint: crypto.EndpointID(principal, origin), Prefix: newPrefix(task),
		secrets: newSecrets(config.Token, config.Authentication),
	}
	if r.ID == "" {
		r.ID = wire.NewID()
	}
	r.Sealed = r.secrets.seal(c.Keys, binding{principal, task, r.ID, r.URL})
	return r, nil
}

// newPrefix starts with the task's key, so that a webhook id leads to its task
// without an index.
func newPrefix(task uuid.UUID) string {
	var prefix [26]byte
	copy(prefix[:], task[:])
	_, _ = rand.Read(prefix[16:]) // never fails
	return hex.EncodeToString(prefix[:])
}

// TaskOfWebhook returns the key of the task that a webhook id, or its prefix, is of.
func TaskOfWebhook(id string) (task uuid.UUID, found bool) {
	task, err := uuid.Parse(id[:min(len(id), hex.EncodedLen(len(task)))])
	return task, err == nil
}

type storedConfig struct {
	ID, URL string
	Sealed  []byte
}

// Create adds a config to an existing task, through db. The config gets a
// snapshot first. Creating the same config again changes nothing.
func (c *Configs) Create(ctx context.Context, db *postgres.DB, r *Registration) error {
	var stored []storedConfig
	err := db.Pipeline(ctx, func(b *pgx.Batch) {
		lockTask(b, r.Task)
		b.Queue(createSQL, r.Task, r.ID, r.Endpoint, r.Prefix, r.URL, r.Sealed, r.V03, c.Limits.ConfigsPerTask)
		postgres.Collect(b.Queue(getSQL, r.Task, r.ID), &stored, pgx.RowToStructByPos[storedConfig])
		jobs.EnqueueDeliveries(b, jobs.Lane{Principal: r.Principal, Name: r.Endpoint})
	})
	switch {
	case err != nil:
		return err
	case len(stored) == 0:
		return wire.Errorf(wire.InvalidParams, "a task may have at most %d push configs: delete one first", c.Limits.ConfigsPerTask)
	case !c.same(r, stored[0]):
		return wire.Errorf(wire.Conflict, "the task has a push config with this id and other content: delete it first, or choose another id")
	}
	return nil
}

// lockTask fails its pipeline if retention has deleted the task.
func lockTask(b *pgx.Batch, task uuid.UUID) {
	b.Queue(lockTaskSQL, task).Exec(func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() == 0 {
			return eventlog.ErrGone
		}
		return nil
	})
}

// Has reports whether the task has a config with r's content, under any id.
func (c *Configs) Has(ctx context.Context, r *Registration) (bool, error) {
	stored, err := postgres.Rows[storedConfig](ctx, c.DB, listSQL, r.Task, "", c.Limits.ConfigsPerTask)
	return slices.ContainsFunc(stored, func(s storedConfig) bool { return c.same(r, s) }), err
}

func (c *Configs) same(r *Registration, stored storedConfig) bool {
	opened, err := openSecrets(c.Keys, stored.Sealed, binding{r.Principal, r.Task, stored.ID, stored.URL})
	return err == nil && stored.URL == r.URL && opened == r.secrets
}

// Get returns a config without its secrets, or nil.
func (c *Configs) Get(ctx context.Context, principal string, task uuid.UUID, id string) (*wire.PushConfig, error) {
	configs, err := c.read(ctx, principal, task, getSQL, id)
	if len(configs) == 0 {
		return nil, err
	}
	return &configs[0], err
}

// List returns, without their secrets, up to limit configs whose ids follow after.
func (c *Configs) List(ctx context.Context, principal string, task uuid.UUID, after string, limit int) ([]wire.PushConfig, error) {
	return c.read(ctx, principal, task, listSQL, after, limit)
}

func (c *Configs) read(ctx context.Context, principal string, task uuid.UUID, sql string, args ...any) ([]wire.PushConfig, error) {
	stored, err := postgres.Rows[storedConfig](ctx, c.DB, sql, append([]any{task}, args...)...)
	return postgres.Column(stored, func(s storedConfig) wire.PushConfig {
		// Without its key a config is still listed, but for its scheme.
		opened, _ := openSecrets(c.Keys, s.Sealed, binding{principal, task, s.ID, s.URL})
		return publicConfig(s.ID, s.URL, opened)
	}), err
}

// Public returns the config as replies show it.
func (r *Registration) Public() wire.PushConfig { return publicConfig(r.ID, r.URL, r.secrets) }

func publicConfig(id, url string, s secrets) wire.PushConfig {
	config := wire.PushConfig{ID: id, URL: url}
	if s.scheme != "" {
		config.Authentication = &wire.Authentication{Scheme: s.scheme}
	}
	return config
}

// Delete removes a config, if it exists. Its sender finds out when it next
// commits the cursor, which it does before every further attempt.
func (c *Configs) Delete(ctx context.Context, task uuid.UUID, id string) error {
	_, err := c.DB.Exec(ctx, deleteSQL, task, id)
	return err
}
