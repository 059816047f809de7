package callbacks

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed status.sql
	statusQueries  string
	asDeliveries   = strings.NewReplacer("{delivery}", postgres.Named(statusQueries, "delivery"), "{trouble}", postgres.Named(statusQueries, "trouble"))
	ofTaskSQL      = asDeliveries.Replace(postgres.Named(statusQueries, "ofTask"))
	troubledSQL    = asDeliveries.Replace(postgres.Named(statusQueries, "troubled"))
	allTroubledSQL = asDeliveries.Replace(postgres.Named(statusQueries, "troubledOfAll"))
	attemptsSQL    = postgres.Named(statusQueries, "attempts")
	deadLettersSQL = postgres.Named(statusQueries, "deadLetters")

	// ErrNoConfig is the answer for a push config that does not exist.
	ErrNoConfig = wire.Errorf(wire.NotFound, "the task has no push config with this id")
)

// Delivery is how far a push config has come.
type Delivery struct {
	Task      uuid.UUID `json:"-"`
	TaskID    string    `json:"task_id"`
	ConfigID  string    `json:"config_id"`
	Principal string    `json:"-"`
	Endpoint  string    `json:"endpoint_id"`
	URL       string    `json:"url"`
	Prefix    string    `json:"webhook_id_prefix"`
	// State is active, retrying, parked, paused, dead or disabled.
	State string `json:"state"`
	// Cursor is the last event acknowledged, and Lag how many follow it.
	Cursor int `json:"cursor"`
	Lag    int `json:"lag"`
	// Failures counts the failed attempts at the next event.
	Failures     int        `json:"failures"`
	FailingSince *time.Time `json:"failing_since"`
	// NextAttempt is, for a parked config, its endpoint's next probe.
	NextAttempt *time.Time `json:"next_attempt_at"`
	Cause       string     `json:"cause,omitzero"`
}

// Attempt is one request to a receiver.
type Attempt struct {
	At       time.Time `json:"at"`
	ConfigID string    `json:"config_id"`
	Event    int       `json:"event"`
	Attempt  int       `json:"attempt"`
	Outcome  Outcome   `json:"outcome"`
	// Status is 0 without an HTTP answer.
	Status int     `json:"status"`
	Millis float64 `json:"duration_ms"`
	Cause  string  `json:"cause,omitzero"`
	// Reply is for operators only: a config's owner may not own the receiver.
	Reply []byte `json:"-"`
}

// Letter is a dead letter: an event that a receiver refused as too large.
type Letter struct {
	Task      uuid.UUID `json:"-"`
	TaskID    string    `json:"task_id"`
	ConfigID  string    `json:"config_id"`
	Principal string    `json:"-"`
	Event     int       `json:"event"`
	At        time.Time `json:"at"`
	Bytes     int       `json:"bytes"`
}

// Page asks for part of a list. Token is empty, or came with the part before.
type Page struct {
	Size  *wire.Int `json:"page_size"`
	Token string    `json:"page_token"`
}

// Place is a position in a list, which is what a page token holds. It grants
// nothing, so it is not signed.
type Place struct {
	At        time.Time `json:"a,omitzero"`
	Principal string    `json:"p,omitzero"`
	Endpoint  string    `json:"e,omitzero"`
	Task      uuid.UUID `json:"t,omitzero"`
	ID        string    `json:"i,omitzero"`
}

// Paged reads one page. read gets where to start, and how many rows to return.
func Paged[T any](page Page, placeOf func(T) Place, read func(from Place, limit int) ([]T, error)) (rows []T, next string, err error) {
	size, err := wire.PageSize(page.Size)
	if err != nil {
		return nil, "", err
	}
	from := Place{At: time.Now().AddDate(100, 0, 0)}
	if page.Token != "" {
		raw, err := base64.RawURLEncoding.DecodeString(page.Token)
		if err != nil || wire.Decode(raw, &from) != nil || strings.ContainsRune(from.Principal+from.Endpoint+from.ID, 0) {
			return nil, "", wire.Invalid("page_token", "is not one that this server gave")
		}
	}
	if rows, err = read(from, size+1); err != nil || len(rows) <= size {
		return rows, "", err
	}
	raw, err := wire.Encode(placeOf(rows[size-1]))
	return rows[:size], base64.RawURLEncoding.EncodeToString(raw), err
}

// Deliveries returns the state of each of a task's configs.
func (c *Configs) Deliveries(ctx context.Context, task uuid.UUID) ([]Delivery, error) {
	return postgres.Rows[Delivery](ctx, c.DB, ofTaskSQL, task, "")
}

// Delivery returns the state of one config, or ErrNoConfig.
func (c *Configs) Delivery(ctx context.Context, task uuid.UUID, id string) (*Delivery, error) {
	if c.Limits.CheckID("", id) != nil {
		return nil, ErrNoConfig
	}
	found, err := postgres.Rows[Delivery](ctx, c.DB, ofTaskSQL, task, id)
	if len(found) == 0 {
		return nil, cmp.Or(err, error(ErrNoConfig))
	}
	return &found[0], err
}

// Troubled lists a principal's configs that are not getting through. endpoint
// and state narrow it, unless they are empty; parked includes paused. With
// neither a principal nor an endpoint, it lists those of all principals.
func (c *Configs) Troubled(ctx context.Context, principal, endpoint, state string, page Page) ([]Delivery, string, error) {
	if !slices.Contains([]string{"", "retrying", "parked", string(Dead), string(Disabled)}, state) {
		return nil, "", wire.Invalid("state", "must be retrying, parked, dead or disabled")
	}
	if err := c.Limits.CheckOptionalID("endpoint_id", endpoint); err != nil {
		return nil, "", err
	}
	return Paged(page, func(d Delivery) Place {
		return Place{Principal: d.Principal, Endpoint: d.Endpoint, Task: d.Task, ID: d.ConfigID}
	},
		func(from Place, limit int) ([]Delivery, error) {
			if principal+endpoint == "" {
				return postgres.Rows[Delivery](ctx, c.DB, allTroubledSQL, from.Principal, from.Endpoint, from.Task, from.ID, state, limit)
			}
			const pastAllEndpoints = "~"
			return postgres.Rows[Delivery](ctx, c.DB, troubledSQL, principal,
				cmp.Or(endpoint, from.Endpoint), from.Task, from.ID, cmp.Or(endpoint, pastAllEndpoints), state, limit)
		})
}

// Attempts lists a config's attempts, newest first.
func (c *Configs) Attempts(ctx context.Context, task uuid.UUID, id string, page Page) ([]Attempt, string, error) {
	return Paged(page, func(a Attempt) Place { return Place{At: a.At} }, func(from Place, limit int) ([]Attempt, error) {
		return postgres.Rows[Attempt](ctx, c.DB, attemptsSQL, task, id, from.At, limit)
	})
}

// DeadLetters lists a principal's dead letters, newest first; with no principal, everyone's.
func (c *Configs) DeadLetters(ctx context.Context, principal string, page Page) ([]Letter, string, error) {
	return Paged(page, func(l Letter) Place { return Place{At: l.At, Task: l.Task, ID: l.ConfigID} }, func(from Place, limit int) ([]Letter, error) {
		return postgres.Rows[Letter](ctx, c.DB, deadLettersSQL, principal, from.At, from.Task, from.ID, limit)
	})
}
