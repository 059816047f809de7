package callbacks

import (
	"context"
	_ "embed"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed ping.sql
	pingQueries   string
	askPingSQL    = postgres.Named(pingQueries, "ask")
	takePingSQL   = postgres.Named(pingQueries, "take")
	answerPingSQL = postgres.Named(pingQueries, "answer")
	pingResultSQL = postgres.Named(pingQueries, "result")
	forgetPingSQL = postgres.Named(pingQueries, "forget")
)

const (
	pingTimeout  = 15 * time.Second
	pingPatience = pingTimeout + 5*time.Second
)

// PingResult is what came of a test callback.
type PingResult struct {
	Delivered bool    `json:"delivered"`
	Endpoint  string  `json:"endpoint_id"`
	Status    int     `json:"status"`
	Millis    float64 `json:"duration_ms"`
	Cause     string  `json:"cause,omitzero"`
}

// Ping has a worker send one signed test callback, as for config, and waits
// for the result. It tries the very path that real callbacks take.
func (c *Configs) Ping(ctx context.Context, principal string, config *wire.PushConfig) (*PingResult, error) {
	job := jobs.Ping{Principal: principal, ID: wire.NewKey()}
	config.ID = job.ID.String()
	r, err := c.Prepare("", principal, job.ID, config)
	if err != nil {
		return nil, err
	}
	err = c.DB.Pipeline(ctx, func(b *pgx.Batch) {
		b.Queue(askPingSQL, principal, job.ID, r.URL, r.Sealed, pingPatience).Exec(func(tag pgconn.CommandTag) error {
			if tag.RowsAffected() == 0 {
				return wire.Errorf(wire.RateLimited, "another ping of yours is under way")
			}
			return nil
		})
		jobs.EnqueuePing(b, job)
	})
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = c.DB.Exec(context.WithoutCancel(ctx), forgetPingSQL, principal, job.ID) }() // or it expires

	for began := time.Now(); time.Since(began) < pingPatience; time.Sleep(min(time.Since(began), 200*time.Millisecond)) {
		results, err := postgres.Values[[]byte](ctx, c.DB, pingResultSQL, principal, job.ID)
		if err != nil {
			return nil, err
		}
		if len(results) > 0 {
			result := &PingResult{}
			return result, wire.Decode(results[0], result)
		}
	}
	return nil, wire.Errorf(wire.Unavailable, "no worker sent the ping")
}

// Ping sends a test callback: a message whose metadata.postrider.ping is true.
func (s *Sender) Ping(ctx context.Context, job jobs.Ping) error {
	asked, err := postgres.Rows[struct {
		URL    string
		Sealed []byte
	}](ctx, s.db, takePingSQL, job.Principal, job.ID, pingPatience)
	if err != nil || len(asked) == 0 {
		return err
	}
	url := asked[0].URL
	origin, err := destination.Origin(url)
	if err != nil {
		return err
	}
	message := wire.AgentMessage("ping")
	message.Metadata = wire.Metadata{"postrider": jsontext.Value(`{"ping":true}`)}
	body, err := wire.Encode(wire.Event{Message: message})
	if err != nil {
		return err
	}

	c := &cursor{
		hold: hold{Task: job.ID, ID: job.ID.String(), Prefix: newPrefix(job.ID)}, url: url, sealed: asked[0].Sealed,
		lane: jobs.Lane{Principal: job.Principal, Name: crypto.EndpointID(job.Principal, origin)},
	}
	result := destination.Result{Cause: causeUnopened}
	if s.open(c) == nil {
		attempt, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		result = s.client.Post(attempt, url, s.header(c, 0, body), body, c.secrets.token, c.secrets.credentials)
	}
	answer, err := wire.Encode(PingResult{
		Delivered: result.Status/100 == 2, Endpoint: c.lane.Name, Status: result.Status,
		Millis: float64(result.Duration.Microseconds()) / 1000, Cause: result.Cause,
	})
	if err == nil {
		_, err = s.db.Exec(ctx, answerPingSQL, job.Principal, job.ID, answer)
	}
	return err
}
