package jobs

import (
	"context"
	"log/slog"
	"time"
)

// Every calls chore now and then once a period, until ctx ends. It logs the
// first of a series of failures, and the return to health.
func Every(ctx context.Context, period time.Duration, name string, chore func(context.Context) error) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for failing := false; ; {
		err := chore(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			slog.Warn("a chore fails, and will be tried again", "chore", name, "error", err)
		case err == nil && failing:
			slog.Info("a chore works again", "chore", name)
		}
		failing = err != nil
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
