package operations

import (
	"testing"
	"time"
)

func TestOneSlowSampleDoesNotStopTheGaugesForLong(t *testing.T) {
	for work, want := range map[time.Duration]time.Duration{500 * time.Millisecond: 10 * time.Second, 25 * time.Second: 30 * time.Second} {
		if got := restAfter(work); got != want {
			t.Errorf("the rest after %v is %v, want %v", work, got, want)
		}
	}
}
