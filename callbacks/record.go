package callbacks

import (
	"context"
	"log/slog"

	"go.opentelemetry.io/otel/attribute"

	"github.com/postrider/postrider/internal/telemetry"
)

// record puts an attempt into the metrics, its trace and the log.
func record(ctx context.Context, span telemetry.Span, attempt *step) {
	telemetry.Attempts.WithLabelValues(string(attempt.outcome)).Inc()
	telemetry.AttemptSeconds.Observe(attempt.result.Duration.Seconds())
	var failure string
	if attempt.outcome == Delivered {
		telemetry.Delivered.Add(1)
	} else {
		telemetry.Failed.Add(1)
		failure = causeOf(attempt.result)
	}
	if span.Recording() {
		span.End(failure, attribute.Stringer("postrider.task", attempt.Task), attribute.String("postrider.endpoint", attempt.lane.Name),
			attribute.Int("postrider.event", attempt.seq), attribute.Int("postrider.attempt", attempt.attempt),
			attribute.Int("http.response.status_code", attempt.result.Status))
	}
	if slog.Default().Enabled(ctx, slog.LevelDebug) {
		slog.DebugContext(ctx, "attempt", "task", attempt.Task, "endpoint", attempt.lane.Name, "event", attempt.seq,
			"attempt", attempt.attempt, "outcome", attempt.outcome, "cause", failure)
	}
}
