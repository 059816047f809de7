package rooms

import (
	"sync"

	"github.com/postrider/postrider/wire"
)

// waiters wakes the pages that wait for a change in their room.
type waiters struct {
	closed chan struct{}

	mu     sync.Mutex
	byRoom map[string]map[chan struct{}]bool
}

func (w *waiters) add(room string) (chan struct{}, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.byRoom[room]) >= maxWaitingPages {
		return nil, wire.Errorf(wire.RateLimited, "this room is open in %d pages already", maxWaitingPages)
	}
	if w.byRoom[room] == nil {
		w.byRoom[room] = map[chan struct{}]bool{}
	}
	changed := make(chan struct{}, 1)
	w.byRoom[room][changed] = true
	return changed, nil
}

func (w *waiters) remove(room string, changed chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.byRoom[room], changed); len(w.byRoom[room]) == 0 {
		delete(w.byRoom, room)
	}
}

func (w *waiters) wake(room string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for changed := range w.byRoom[room] {
		signal(changed)
	}
}

func (w *waiters) wakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, pages := range w.byRoom {
		for changed := range pages {
			signal(changed)
		}
	}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
