package callbacks

import (
	"maps"
	"sync"
	"time"

	"github.com/postrider/postrider/jobs"
)

const (
	// An endpoint starts with this many requests at once. Each answer allows
	// one more, so one that hangs ties up few senders and one that has just come
	// back is not flooded.
	firstWindow = 8
	forgetAfter = 10 * time.Minute
)

// endpoints is what this worker has learnt of the endpoints it sends to.
type endpoints struct {
	atMost int

	mu    sync.Mutex
	known map[string]*endpoint
}

type endpoint struct {
	window    int
	answering bool
	used      time.Time
}

// Endpoints that have not shown that they answer count as one user of the
// sender pool, so that no number of them crowds out their principal's others.
func (e *endpoints) allowance(lane jobs.Lane) jobs.Allowance {
	e.mu.Lock()
	defer e.mu.Unlock()
	allowed := jobs.Allowance{AtOnce: min(firstWindow, e.atMost), Share: jobs.Lane{Principal: lane.Principal}}
	if known := e.known[lane.Name]; known != nil {
		allowed.AtOnce = min(known.window, e.atMost)
		if known.answering {
			allowed.Share.Name = "answering"
		}
	}
	return allowed
}

// observe records whether an attempt got an answer, and reports whether the
// endpoint's allowance grew.
func (e *endpoints) observe(id string, answered bool) (grew bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	known := e.known[id]
	if known == nil {
		known = &endpoint{window: firstWindow}
		e.known[id] = known
	}
	known.answering, known.used = answered, time.Now()
	grew = answered && known.window < e.atMost
	if grew {
		known.window++
	} else if !answered {
		known.window = max(firstWindow, known.window/2)
	}
	return grew
}

func (e *endpoints) forgetIdle() {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.known, func(_ string, known *endpoint) bool { return time.Since(known.used) > forgetAfter })
}
