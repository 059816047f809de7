package callbacks

import (
	"net/http"
	"time"

	"github.com/postrider/postrider/callbacks/destination"
)

const (
	// A scope is down once it has failed for this long and this often. That
	// parks the configs that have failed, and lets a new one try its luck: the
	// fault may lie in one config or one event.
	downAfter    = 12 * time.Second
	downFailures = 5
	// It is down for all once this many configs in a row have failed at their
	// first try, and there has been time for a retry to get through.
	downForAll      = 10
	downForAllAfter = 2 * time.Second
	// An endpoint that answers is down as a whole only if this many URLs fail.
	downURLs = 5
	// trackedURLs bounds the failing URLs that are remembered for an endpoint.
	trackedURLs = 64
)

// streak is the failures of an endpoint, or of one URL, since its last success.
type streak struct {
	since            time.Time
	failures, firsts int
	// told is when the breaker was last written, and toldForAll what it said.
	told       time.Time
	toldForAll bool
}

// trip asks that a breaker be opened, or kept open.
type trip struct {
	// url is empty for the whole endpoint.
	url      string
	parksNew bool
	downFor  time.Duration
	first    bool
}

func (s *streak) fail(now time.Time, firstTry bool) {
	if s.failures == 0 {
		s.since = now
	}
	s.failures++
	if firstTry {
		s.firsts++
	}
}

func (s *streak) downForAll(now time.Time) bool {
	return s.firsts >= downForAll && now.Sub(s.since) >= downForAllAfter
}

func (s *streak) down(now time.Time) bool {
	return s.downForAll(now) || s.failures >= downFailures && now.Sub(s.since) >= downAfter
}

// trip returns nil if the breaker was told the same within the last second.
func (s *streak) trip(now time.Time, url string) *trip {
	forAll := s.downForAll(now)
	if now.Sub(s.told) < time.Second && forAll == s.toldForAll {
		return nil
	}
	t := &trip{url: url, parksNew: forAll, downFor: now.Sub(s.since), first: s.told.IsZero()}
	s.told, s.toldForAll = now, forAll
	return t
}

// health decides from an endpoint's attempts when it, or one URL of it, is down.
type health struct {
	whole streak
	urls  map[string]*streak
	// failing are the URLs in the whole endpoint's streak.
	failing map[string]bool
}

// succeed reports whether a breaker may be open that the success closes.
func (h *health) succeed(url string) (recovered bool) {
	recovered = !h.whole.told.IsZero() || h.urls[url] != nil && !h.urls[url].told.IsZero()
	h.whole, h.failing = streak{}, nil
	delete(h.urls, url)
	return recovered
}

// uncovered takes note of an attempt that began with no breaker over it. If a
// streak had opened one by then, another worker or the owner has closed it, and
// that streak must not turn the next stray failure into an outage.
func (h *health) uncovered(began time.Time, url string) {
	closed := func(s *streak) bool { return s != nil && !s.told.IsZero() && began.Sub(s.told) > time.Second }
	if closed(&h.whole) || closed(h.urls[url]) {
		h.succeed(url)
	}
}

func (h *health) fail(now time.Time, url string, firstTry bool, result destination.Result) *trip {
	if blamesTheRequest(result.Status) {
		return nil
	}
	if h.urls == nil || h.urls[url] == nil && len(h.urls) >= trackedURLs {
		h.urls = map[string]*streak{}
	}
	if h.urls[url] == nil {
		h.urls[url] = &streak{}
	}
	if h.failing == nil {
		h.failing = map[string]bool{}
	}
	if len(h.failing) < downURLs {
		h.failing[url] = true
	}
	h.whole.fail(now, firstTry)
	h.urls[url].fail(now, firstTry)

	unreachable := result.Status == 0 && result.Failure != destination.Timeout && result.Failure != destination.Broken
	switch {
	case h.whole.down(now) && (unreachable || len(h.failing) >= downURLs):
		return h.whole.trip(now, "")
	case h.urls[url].down(now):
		return h.urls[url].trip(now, url)
	}
	return nil
}

// blamesTheRequest is true of answers from a receiver that is up, and refuses
// this config or event. A 404 is also what a proxy says when nothing is behind it.
func blamesTheRequest(status int) bool {
	return status/100 == 4 && status != http.StatusNotFound && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}
