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
	took := quick
	after := func(n, status, want int) {
		t.Helper()
		for range n {
			e.observe(&cursor{}, destination.Result{Status: status, Duration: took})
		}
		if got := e.allowance(jobs.Lane{}).AtOnce; got != want {
			t.Errorf("after %d answers of %d the window is %d, want %d", n, status, got, want)
		}
	}
	after(2, http.StatusOK, firstWindow+2)
	after(100, http.StatusOK, 64)
	after(1, http.StatusUnauthorized, 64)
	took = quick / 2
	after(500, http.StatusOK, 64*sendersPerRequest)
	after(1, http.StatusBadGateway, 32)
	after(9, http.StatusBadGateway, firstWindow)
	e.pace("", 0.001)
	after(100, http.StatusOK, firstWindow)
}

func TestSpareSendersMakeNoMoreRequestsAndGoWhenAnswersStop(t *testing.T) {
	t.Parallel()
	e := endpoints{atMost: 2, known: map[string]*endpoint{}}
	for range 100 {
		e.observe(&cursor{}, destination.Result{Status: http.StatusOK})
	}
	leave, _ := e.enter(""), e.enter("")
	if e.enter("") != nil {
		t.Error("a third request was let in")
	}
	if got := e.allowance(jobs.Lane{}).AtOnce; got != 2 {
		t.Errorf("the window is %d, want 2", got)
	}
	if leave(); e.enter("") == nil {
		t.Error("a free place was refused")
	}
}
