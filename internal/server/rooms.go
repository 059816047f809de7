package server

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/rooms"
)

// openRooms adds the rooms' skills, if they are turned on.
func (p *process) openRooms() error {
	if !p.config.Rooms {
		return nil
	}
	p.rooms = rooms.New(p.db, p.listener)
	if err := p.catalog.Add(p.rooms.Skills()...); err != nil {
		return fmt.Errorf("--rooms: %w, or give --no-rooms", err)
	}
	return nil
}

// tendRooms does a worker's chores for the rooms until ctx ends.
func (w *workerRole) tendRooms(ctx context.Context) {
	if w.rooms == nil {
		return
	}
	defer background(ctx, func(purging context.Context) { jobs.Every(purging, time.Minute, "invitations", w.rooms.Purge) })()
	expire := func(ctx context.Context) error { return w.rooms.Expire(ctx, w.config.RoomRetention) }
	defer background(ctx, func(expiring context.Context) { jobs.Every(expiring, time.Hour, "silent rooms", expire) })()
	w.rooms.Feed(ctx, w.log, w.config.Lease)
}
