package destination

import (
	"flag"
	"math"
	"net/http"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestRetryDelayKeepsToItsSchedule(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		failures := rapid.OneOf(rapid.IntRange(1, 12), rapid.IntMin(1)).Draw(t, "failures")
		retryAfter := time.Duration(rapid.IntRange(0, 3600).Draw(t, "retryAfter")) * time.Second
		step := time.Duration(min(math.Pow(2, float64(failures-1)), 600)) * time.Second

		if delay := RetryDelay(failures, 0); delay < step*8/10 || delay > step {
			t.Fatalf("delay %v, want just under %v", delay, step)
		}
		instants := map[time.Duration]bool{}
		for range 100 {
			delay := RetryDelay(failures, retryAfter)
			if delay < retryAfter || delay > max(step, retryAfter*11/10+time.Second) {
				t.Fatalf("delay %v is out of bounds", delay)
			}
			instants[delay.Truncate(time.Millisecond)] = true
		}
		if len(instants) < 40 {
			t.Fatalf("100 retries land on only %d milliseconds", len(instants))
		}
	})
}

func TestParseRetryAfter(t *testing.T) {
	t.Parallel()
	now := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	date := func(after time.Duration) string { return now.Add(after).Format(http.TimeFormat) }
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "7": 7 * time.Second, "3601": time.Hour, "99999999999999999999999": time.Hour,
		date(time.Minute): time.Minute, date(-time.Minute): 0, date(48 * time.Hour): time.Hour,
	} {
		if got := parseRetryAfter(value, now); got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}
