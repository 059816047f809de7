package tasks

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
)

// A token is refused, or names a place that Postgres can compare and that
// survives being handed out again.
func FuzzPageToken(f *testing.F) {
	given := listed{Key: uuid.Max, Updated: time.UnixMicro(1_800_000_000_000_001)}
	if got, err := parsePageToken(given.pageToken()); err != nil || got != given {
		f.Fatalf("got %+v and %v, want %+v", got, err, given)
	}
	for _, seed := range []string{"", "bogus", "\x00", given.pageToken(), given.pageToken()[1:], strings.Repeat("_", 32), strings.Repeat("A", 32)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		place, err := parsePageToken(token)
		if errors.Is(err, errPageToken) {
			return
		}
		if err != nil || place.Updated.Unix() < 0 || place.Updated.After(endOfTime) {
			t.Fatalf("got %+v and %v", place, err)
		}
		if again, err := parsePageToken(place.pageToken()); err != nil || again.Key != place.Key || !again.Updated.Equal(place.Updated) {
			t.Fatalf("%+v came back as %+v and %v", place, again, err)
		}
	})
}
