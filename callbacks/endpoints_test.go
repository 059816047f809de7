package callbacks

import (
	"net/http"
	"testing"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/jobs"
)

func TestAnEndpointsWindowFollowsItsAnswers(t *testing.T) {
	t.Parallel()
	e := endpoints{atMost: 64, known: map[string]*endpoint{}}
	after := func(n, status, want int) {
		t.Helper()
		for range n {
			e.observe(&cursor{}, destination.Result{Status: status})
		}
		if got := e.allowance(jobs.Lane{}).AtOnce; got != want {
			t.Errorf("after %d answers of %d the window is %d, want %d", n, status, got, want)
		}
	}
	after(2, http.StatusOK, firstWindow+2)
	after(100, http.StatusOK, 64)
	after(1, http.StatusUnauthorized, 64)
	after(1, http.StatusBadGateway, 32)
	after(9, http.StatusBadGateway, firstWindow)
	e.pace("", 0.001)
	after(100, http.StatusOK, firstWindow)
}
