package rooms

import (
	"context"
	_ "embed"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/internal/postgres"
)

var (
	//go:embed retention.sql
	retentionQueries string
	lastUse          = strings.NewReplacer("{lastUse}", postgres.Named(retentionQueries, "lastUse"))
	surveySQL        = lastUse.Replace(postgres.Named(retentionQueries, "survey"))
	expireSQL        = lastUse.Replace(postgres.Named(retentionQueries, "expire"))
	purgeSQL         = postgres.Named(retentionQueries, "purge")
)

const (
	surveyRooms = 1000
	// expireTimeout is long, since a room of any size goes in one transaction.
	expireTimeout = 10 * time.Minute
)

// Purge deletes invitations that have expired.
func (r *Rooms) Purge(ctx context.Context) error {
	_, err := r.db.Exec(ctx, purgeSQL)
	return err
}

// Expire deletes the rooms that have had no message for keep, and so ends their
// watches. It looks at every room, so call it rarely. A keep of zero is for good.
func (r *Rooms) Expire(ctx context.Context, keep time.Duration) error {
	type surveyed struct {
		ID     uuid.UUID
		Silent bool
	}
	for after, more := uuid.Nil, keep > 0; more; {
		found, err := postgres.Rows[surveyed](ctx, r.db, surveySQL, after, keep, surveyRooms)
		if err != nil {
			return err
		}
		for _, room := range found {
			if after = room.ID; !room.Silent {
				continue
			}
			if err := r.expire(ctx, room.ID, keep); err != nil {
				return err
			}
		}
		more = len(found) == surveyRooms
	}
	return nil
}

func (r *Rooms) expire(ctx context.Context, room uuid.UUID, keep time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, expireTimeout)
	defer cancel()
	return r.locked(ctx, room, func(b *pgx.Batch) { b.Queue(expireSQL, room, keep) })
}
