package identity

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/postrider/postrider/wire"
)

// Limiter gives each key a number of requests a period, all at once if it likes.
type Limiter struct {
	count  int
	period time.Duration
	what   string

	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	pruned  time.Time
}

// NewLimiter returns a limiter. what names the limit in a refusal.
func NewLimiter(count int, period time.Duration, what string) *Limiter {
	return &Limiter{count: count, period: period, what: what, buckets: map[string]*rate.Limiter{}}
}

// Take counts a request, or refuses it as wire.RateLimited.
func (l *Limiter) Take(key string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.pruned) > time.Minute {
		l.pruned = now
		maps.DeleteFunc(l.buckets, func(_ string, bucket *rate.Limiter) bool { return bucket.TokensAt(now) >= float64(l.count) })
	}
	bucket := l.buckets[key]
	if bucket == nil {
		bucket = rate.NewLimiter(rate.Limit(float64(l.count)/l.period.Seconds()), l.count)
		l.buckets[key] = bucket
	}
	if bucket.AllowN(now, 1) {
		return nil
	}
	refusal := wire.Errorf(wire.RateLimited, "too many requests: the limit is %d %s", l.count, l.what)
	refusal.RetryAfter = l.period / time.Duration(l.count)
	return refusal
}
