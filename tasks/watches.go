package tasks

import (
	"iter"
	"strings"
	"sync"

	"github.com/google/uuid"
)

// watches wakes the streams of tasks that gained events.
type watches struct {
	closed chan struct{}

	mu     sync.Mutex
	byTask map[uuid.UUID]map[chan struct{}]bool
}

func (w *watches) add(task uuid.UUID) chan struct{} {
	changed := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byTask == nil {
		w.byTask = map[uuid.UUID]map[chan struct{}]bool{}
	}
	if w.byTask[task] == nil {
		w.byTask[task] = map[chan struct{}]bool{}
	}
	w.byTask[task][changed] = true
	return changed
}

func (w *watches) remove(task uuid.UUID, changed chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byTask[task], changed)
	if len(w.byTask[task]) == 0 {
		delete(w.byTask, task)
	}
}

func (w *watches) notified(payload string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for task := range keysIn(payload) {
		w.wake(task)
	}
}

func (w *watches) wakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for task := range w.byTask {
		w.wake(task)
	}
}

func (w *watches) wake(task uuid.UUID) {
	for changed := range w.byTask[task] {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

func keysIn(payload string) iter.Seq[uuid.UUID] {
	return func(yield func(uuid.UUID) bool) {
		for text := range strings.FieldsSeq(payload) {
			if key, err := uuid.Parse(text); err == nil && !yield(key) {
				return
			}
		}
	}
}
