package callbacks

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
)

// A breaker is a row that says that an endpoint, or one URL of it, is down.
// Cursors that it covers are parked: they have no due time, so nothing looks at
// them but one probe at a time, for the whole fleet. Any success closes it, and
// so does a 410. Other refusals may come from a proxy in front of a dead service.

var (
	//go:embed breaker.sql
	breakerQueries string
	tripSQL        = postgres.Named(breakerQueries, "trip")
	closeSQL       = postgres.Named(breakerQueries, "close")
	probeSQL       = postgres.Named(breakerQueries, "probe")
	giveUpSQL      = postgres.Named(breakerQueries, "giveUp")
	retireSQL      = postgres.Named(breakerQueries, "retire")
	unparkSQL      = postgres.Named(breakerQueries, "unpark")
)

const (
	// The wait for a probe is as long as the outage so far, up to maxProbeWait.
	maxProbeWait = 12 * time.Second
	unparkAtOnce = 2000
)

// learn records what an attempt says of its endpoint, before its step is committed.
func (s *Sender) learn(c *cursor, result destination.Result) {
	lesson := s.endpoints.observe(c, result)
	if lesson.grew {
		s.dispatcher.Nudge()
	}
	var err error
	switch {
	case lesson.trip != nil:
		err = s.trip(c, lesson.trip, result)
	case result.Status/100 == 2 && (lesson.recovered || c.covered), result.Status == http.StatusGone && c.covered:
		c.covered = false
		var closed int64
		if closed, err = s.db.Exec(s.commits, closeSQL, c.lane.Name, c.url); closed > 0 {
			slog.Info("an endpoint is back", "endpoint", c.lane.Name)
		}
	}
	if err != nil {
		slog.Warn("could not change a breaker; a later attempt will", "endpoint", c.lane.Name, "error", err)
	}
}

func (s *Sender) trip(c *cursor, t *trip, result destination.Result) error {
	origin, err := destination.Origin(c.url)
	if err != nil {
		return err
	}
	cause := causeOf(result)
	if !c.covered && t.first {
		slog.Warn("an endpoint is down", "endpoint", c.lane.Name, "origin", origin, "one_url", t.url != "", "cause", cause)
	}
	s.tripping.Lock()
	defer s.tripping.Unlock()
	_, err = s.db.Exec(s.commits, tripSQL, c.lane.Name, t.url, c.lane.Principal, origin, t.parksNew, t.downFor, result.RetryAfter, cause, maxProbeWait)
	return err
}

func causeOf(failed destination.Result) string {
	return cmp.Or(failed.Cause, fmt.Sprint("HTTP ", failed.Status))
}

// tendBreakers sends the probes that are due, and frees what closed breakers parked.
func (s *Sender) tendBreakers(ctx context.Context) error {
	var probes, freed []jobs.Backlog
	err := s.db.Pipeline(ctx, func(b *pgx.Batch) {
		b.Queue(giveUpSQL, s.giveUp)
		b.Queue(retireSQL, maxProbeWait)
		postgres.Collect(b.Queue(probeSQL, maxProbeWait), &probes, pgx.RowToStructByPos[jobs.Backlog])
		postgres.Collect(b.Queue(unparkSQL, unparkAtOnce), &freed, pgx.RowToStructByPos[jobs.Backlog])
	})
	for err == nil {
		for _, backlog := range append(probes, freed...) {
			s.dispatcher.Wake(backlog.Lane, backlog.Since)
		}
		if len(freed) < unparkAtOnce {
			break
		}
		probes = nil
		freed, err = postgres.Rows[jobs.Backlog](ctx, s.db, unparkSQL, unparkAtOnce)
	}
	return err
}
