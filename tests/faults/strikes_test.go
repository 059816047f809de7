package faults

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

// Faults begin at least this far apart. Most last longer, so they overlap.
const faultSpacing = time.Second

// victim is what a fault can strike. It suffers one at a time.
type victim struct {
	busy     sync.Mutex
	process  *rig.Process
	proxy    *rig.Proxy
	receiver *receiver
}

// fault is one kind of trouble. Its strike returns when the trouble is over.
type fault struct {
	name    string
	victims []*victim
	longest time.Duration
	strike  func(v *victim, length time.Duration)
}

// deck holds every fault, the more telling ones twice.
func (r *run) deck(apis, workers, receivers []*victim) []fault {
	// A process that starts while Postgres is down would give up.
	var postgresUp sync.RWMutex
	restart := func(v *victim, after time.Duration) {
		time.Sleep(after)
		postgresUp.RLock()
		defer postgresUp.RUnlock()
		v.process.Restart()
	}
	kill := func(v *victim, length time.Duration) {
		v.process.Kill()
		restart(v, length)
	}
	stop := func(v *victim, length time.Duration) {
		if status := v.process.Terminate(); status != 0 {
			r.t.Errorf("SIGTERM ended a process with status %d", status)
		}
		restart(v, length)
	}
	freeze := func(v *victim, length time.Duration) {
		v.process.Freeze()
		time.Sleep(length)
		v.process.Thaw()
	}
	cut := func(v *victim, length time.Duration) {
		v.proxy.Cut()
		time.Sleep(length)
		v.proxy.Restore()
	}
	crash := func(_ *victim, length time.Duration) {
		postgresUp.Lock()
		defer postgresUp.Unlock()
		r.postgres.Crash()
		time.Sleep(length)
		r.postgres.Start()
	}
	sour := func(m mood) func(*victim, time.Duration) {
		return func(v *victim, length time.Duration) {
			v.receiver.set(m)
			time.Sleep(length)
			v.receiver.set(healthy)
		}
	}
	return []fault{
		{"kill a worker", workers, time.Second, kill},
		{"kill a worker", workers, time.Second, kill},
		{"stop a worker", workers, time.Second, stop},
		{"freeze a worker briefly", workers, lease, freeze},
		{"freeze a worker past its lease", workers, 5 * lease / 2, freeze},
		{"freeze a worker past its lease", workers, 5 * lease / 2, freeze},
		{"cut a worker off briefly", workers, lease / 10, cut},
		{"cut a worker off past its lease", workers, 5 * lease / 2, cut},
		{"kill an api", apis, time.Second, kill},
		{"stop an api", apis, time.Second, stop},
		{"freeze an api", apis, 2 * lease, freeze},
		{"cut an api off", apis, time.Second, cut},
		{"crash Postgres", []*victim{{}}, time.Second, crash},
		{"fail a receiver", receivers, 4 * time.Second, sour(failing)},
		{"hang a receiver", receivers, 3 * time.Second, sour(hanging)},
		{"flap a receiver", receivers, 4 * time.Second, sour(flapping)},
	}
}

// strikeAll deals the faults from shuffled decks, spread over the run's events.
// It returns how often each struck, once all are over.
func (r *run) strikeAll(deck []fault) map[string]int {
	dice := rand.New(rand.NewPCG(*seed, 0))
	struck := map[string]int{}
	var strikes sync.WaitGroup
	var hand []fault
	for i := range *faultCount {
		if len(hand) == 0 {
			hand = slices.Clone(deck)
			dice.Shuffle(len(hand), func(a, b int) { hand[a], hand[b] = hand[b], hand[a] })
		}
		next := hand[0]
		hand = hand[1:]
		which, length := dice.IntN(len(next.victims)), next.longest-time.Duration(dice.Int64N(int64(next.longest/2)))

		time.Sleep(faultSpacing)
		if !r.until(func() bool { return r.events.Load() >= *eventCount*int64(i)/int64(*faultCount) }) {
			break
		}
		v := next.victims[which]
		v.busy.Lock()
		struck[next.name]++
		if *trace {
			r.t.Logf("%6.1fs, %7d events: %s (number %d, %s)", r.now().Seconds(), r.events.Load(), next.name, which, length.Round(time.Millisecond))
		}
		strikes.Go(func() {
			defer v.busy.Unlock()
			next.strike(v, length)
		})
	}
	strikes.Wait()
	return struck
}
