package callbacks

import (
	"maps"
	"sync"
	"time"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/jobs"
)

const (
	// An endpoint starts with this many requests at once. Each success allows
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
	// booked is the earliest time for a further request, under a rate.
	booked time.Time
	health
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

func (e *endpoints) get(id string) *endpoint {
	known := e.known[id]
	if known == nil {
		known = &endpoint{window: firstWindow}
		e.known[id] = known
	}
	known.used = time.Now()
	return known
}

// lesson is what follows from one attempt.
type lesson struct {
	grew, recovered bool
	trip            *trip
}

func (e *endpoints) observe(c *cursor, result destination.Result) (l lesson) {
	e.mu.Lock()
	defer e.mu.Unlock()
	known := e.get(c.lane.Name)
	known.answering = result.Status != 0
	if result.Status/100 == 2 {
		l.recovered = known.succeed(c.url)
		// Further senders would only wait for the rate, and keep slots from others.
		if l.grew = known.window < e.atMost && known.booked.Sub(known.used) < time.Second; l.grew {
			known.window++
		}
		return l
	}
	if !c.covered {
		known.uncovered(known.used.Add(-result.Duration), c.url)
	}
	l.trip = known.fail(known.used, c.url, c.attempts == 0, result)
	if !blamesTheRequest(result.Status) {
		known.window = max(firstWindow, known.window/2)
	}
	return l
}

// pace books an endpoint's next request at a rate, and returns how long it must wait.
func (e *endpoints) pace(id string, perSecond float64) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	known := e.get(id)
	wait := max(0, known.booked.Sub(known.used))
	known.booked = known.used.Add(wait + time.Duration(float64(time.Second)/perSecond))
	return wait
}

func (e *endpoints) forgetIdle() {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.known, func(_ string, known *endpoint) bool { return time.Since(known.used) > forgetAfter })
}
