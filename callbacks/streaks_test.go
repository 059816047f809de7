package callbacks

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/postrider/postrider/callbacks/destination"
)

var (
	epoch      = time.Unix(1_000_000, 0)
	overloaded = destination.Result{Status: http.StatusServiceUnavailable}
)

// failures are spread evenly over span, and take the URLs "/0", "/1", … in turn.
type failures struct {
	count, urls int
	span        time.Duration
	firstTries  bool
	result      destination.Result
}

// feed returns the last trip that the failures cause.
func (f failures) feed(h *health) (last *trip) {
	for i := range f.count {
		at := epoch.Add(f.span * time.Duration(i) / time.Duration(f.count-1))
		if tripped := h.fail(at, fmt.Sprint("/", i%f.urls), f.firstTries, f.result); tripped != nil {
			last = tripped
		}
	}
	return last
}

func describe(t *trip) string {
	if t == nil {
		return "up"
	}
	return fmt.Sprintf("down %q, parks new: %t", t.url, t.parksNew)
}

func TestWhichFailuresOpenWhichBreaker(t *testing.T) {
	t.Parallel()
	const second = time.Second
	for name, test := range map[string]struct {
		failures
		want string
	}{
		"too few":                  {failures{4, 1, time.Hour, false, overloaded}, "up"},
		"too short":                {failures{100, 1, 11 * second, false, overloaded}, "up"},
		"a burst of first tries":   {failures{1000, 1, second, true, overloaded}, "up"},
		"one config":               {failures{5, 1, 12 * second, false, overloaded}, `down "/0", parks new: false`},
		"many configs":             {failures{10, 1, 2 * second, true, overloaded}, `down "/0", parks new: true`},
		"four URLs":                {failures{12, 4, 2 * second, true, overloaded}, "up"},
		"five URLs":                {failures{10, 5, 2 * second, true, overloaded}, `down "", parks new: true`},
		"no connection":            {failures{5, 1, 12 * second, false, destination.Result{Failure: destination.Connect}}, `down "", parks new: false`},
		"one URL hangs":            {failures{5, 1, 12 * second, false, destination.Result{Failure: destination.Timeout}}, `down "/0", parks new: false`},
		"nothing behind the proxy": {failures{5, 1, 12 * second, false, destination.Result{Status: http.StatusNotFound}}, `down "/0", parks new: false`},
		"wrong credentials":        {failures{100, 9, time.Hour, true, destination.Result{Status: http.StatusUnauthorized}}, "up"},
	} {
		if got := describe(test.feed(&health{})); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestASuccessEndsOnlyTheStreaksThatItDisproves(t *testing.T) {
	t.Parallel()
	var h health
	failures{10, 1, 2 * time.Second, true, overloaded}.feed(&h)
	later := epoch.Add(time.Minute)
	if h.succeed("/other") || h.fail(later, "/0", true, overloaded) == nil {
		t.Error("a success at another URL was taken for this one's")
	}
	if !h.succeed("/0") || h.fail(later.Add(time.Minute), "/0", true, overloaded) != nil {
		t.Error("a success at the URL did not end its streak")
	}
}

func TestABreakerIsWrittenOnceASecond(t *testing.T) {
	t.Parallel()
	var h health
	if tripped := (failures{10, 1, 2 * time.Second, true, overloaded}).feed(&h); !tripped.first || tripped.downFor != 2*time.Second {
		t.Errorf("the first trip is %+v", tripped)
	}
	if tripped := h.fail(epoch.Add(2900*time.Millisecond), "/0", true, overloaded); tripped != nil {
		t.Errorf("within the second came %+v", tripped)
	}
	if tripped := h.fail(epoch.Add(3*time.Second), "/0", true, overloaded); tripped == nil || tripped.first {
		t.Errorf("after it came %+v", tripped)
	}
}

func TestAStreakEndsWithABreakerThatWasClosedElsewhere(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		covered bool
		took    time.Duration
		trips   bool
	}{
		"a probe":                     {true, 0, true},
		"an attempt from before it":   {false, time.Since(epoch), true},
		"a stray failure, afterwards": {false, 0, false},
	} {
		e := endpoints{known: map[string]*endpoint{}}
		failures{10, 5, 2 * time.Second, true, overloaded}.feed(&e.get("").health)
		lesson := e.observe(&cursor{url: "/0", covered: test.covered}, destination.Result{Status: http.StatusBadGateway, Duration: test.took})
		if (lesson.trip != nil) != test.trips {
			t.Errorf("%s: the endpoint is %s", name, describe(lesson.trip))
		}
	}
}

func TestFailingURLsAreRememberedWithinBounds(t *testing.T) {
	t.Parallel()
	var h health
	failures{10_000, 10_000, time.Minute, true, overloaded}.feed(&h)
	if len(h.urls) > trackedURLs || len(h.failing) > downURLs {
		t.Errorf("%d and %d URLs are remembered", len(h.urls), len(h.failing))
	}
}
