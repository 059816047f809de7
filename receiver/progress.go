package receiver

import (
	"container/list"
	"context"
	"sync"
)

// progress remembers the last event handled for each config. One number is
// enough, because Postrider sends an event only after the one before it was
// acknowledged: whatever is not higher is a repeat.
type progress struct {
	limit int

	mu      sync.Mutex
	configs map[string]*config
	// idle holds the configs that no request is using, the longest quiet first.
	// Only these are forgotten, so a duplicate always finds its twin.
	idle list.List
}

type config struct {
	prefix string
	users  int
	idleAt *list.Element

	// turn is held while handled is used. Unlike a mutex, it can be given up on.
	turn    chan struct{}
	handled int
}

func newProgress(limit int) *progress {
	return &progress{limit: limit, configs: map[string]*config{}}
}

// once calls handle unless this event or a later one has been handled. A
// duplicate waits for its twin's outcome: to acknowledge it sooner would lose
// the event if the twin then failed.
func (p *progress) once(ctx context.Context, prefix string, number int, handle func() error) error {
	c := p.use(prefix)
	defer p.release(c)
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if number <= c.handled {
		return nil
	}
	if err := handle(); err != nil {
		return err
	}
	c.handled = number
	return nil
}

func (p *progress) use(prefix string) *config {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.configs[prefix]
	if c == nil {
		c = &config{prefix: prefix, turn: make(chan struct{}, 1), handled: -1}
		p.configs[prefix] = c
	} else if c.users == 0 {
		p.idle.Remove(c.idleAt)
	}
	c.users++
	return c
}

func (p *progress) release(c *config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.users--; c.users > 0 {
		return
	}
	c.idleAt = p.idle.PushBack(c.prefix)
	if p.idle.Len() > p.limit {
		delete(p.configs, p.idle.Remove(p.idle.Front()).(string))
	}
}
