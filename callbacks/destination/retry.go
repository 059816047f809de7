package destination

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const (
	firstRetryDelay = time.Second
	maxRetryDelay   = 10 * time.Minute
	maxRetryAfter   = time.Hour
)

// RetryDelay returns how long to wait after a number of failures in a row:
// 0.8 to 1 s after the first, doubling up to 8 to 10 min. The wait is never
// shorter than retryAfter, and senders given the same retryAfter are spread
// over a further tenth of it, or a second if that is more.
func RetryDelay(failures int, retryAfter time.Duration) time.Duration {
	const doublingsPastMax = 16
	step := min(firstRetryDelay<<(min(max(failures, 1), doublingsPastMax)-1), maxRetryDelay)
	delay := step - jitter(step/5)
	if retryAfter > 0 {
		delay = max(delay, retryAfter+jitter(max(retryAfter/10, time.Second)))
	}
	return delay
}

func jitter(limit time.Duration) time.Duration {
	return rand.N(limit) //nolint:gosec // Spreading retries needs no secrecy.
}

// parseRetryAfter reads seconds or a date. Anything else, or the past, is 0.
func parseRetryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(at.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
