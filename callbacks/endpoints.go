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
	// The senders of an endpoint that answers within quick spend most of their
	// time on commits. So it may have more senders than requests in flight.
	quick             = 50 * time.Millisecond
	sendersPerRequest = 4
)

// endpoints is what this worker has learnt of the endpoints it sends to.
type endpoints struct {
	atMost int

	mu    sync.Mutex
	known map[string]*endpoint
}

type endpoint struct {
	// window is how many senders it may have, and inFlight has a place for each request.
	window    int
	inFlight  chan struct{}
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
		allowed.AtOnce = known.window
		if known.answering {
			allowed.Share.Name = "answering"
		}
	}
	return allowed
}

func (e *endpoints) get(id string) *endpoint {
	known := e.known[id]
	if known == nil {
		known = &endpoint{window: min(firstWindow, e.atMost), inFlight: make(chan struct{}, e.atMost)}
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
		most := e.atMost
		if result.Duration < quick {
			most *= sendersPerRequest
		}
		// Further senders would only wait for the rate, and keep slots from others.
		if l.grew = known.window < most && known.booked.Sub(known.used) < time.Second; l.grew {
			known.window++
		}
		return l
	}
	if !c.covered {
		known.uncovered(known.used.Add(-result.Duration), c.url)
	}
	l.trip = known.fail(known.used, c.url, c.attempts == 0, result)
	if !blamesTheRequest(result.Status) {
		known.window = max(min(firstWindow, e.atMost), min(known.window, e.atMost)/2)
	}
	return l
}

// enter takes one of an endpoint's places for a request. If none comes free
// soon, the endpoint is no longer quick: leave is then nil, and the sender must go.
func (e *endpoints) enter(id string) (leave func()) {
	e.mu.Lock()
	known := e.get(id)
	e.mu.Unlock()
	leave = func() { <-known.inFlight }
	select {
	case known.inFlight <- struct{}{}:
		return leave
	default:
	}
	select {
	case known.inFlight <- struct{}{}:
		return leave
	case <-time.After(sendersPerRequest * quick):
		e.mu.Lock()
		defer e.mu.Unlock()
		known.window = min(known.window, e.atMost)
		return nil
	}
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
