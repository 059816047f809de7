package destination

import (
	"slices"
	"sync"
	"time"
)

const idleTimeout = 50 * time.Second // Under the minute that many load balancers allow.

// pool keeps idle connections, each origin's with the newest last.
type pool struct {
	size int

	mu       sync.Mutex
	byOrigin map[string][]*connection
	total    int
	expiry   *time.Timer // nil while none is due
}

// take returns nil if the origin has no connection that is fit for use.
func (p *pool) take(origin string) *connection {
	for {
		p.mu.Lock()
		kept := p.byOrigin[origin]
		if len(kept) == 0 {
			p.mu.Unlock()
			return nil
		}
		conn := kept[len(kept)-1]
		p.byOrigin[origin] = slices.Delete(kept, len(kept)-1, len(kept))
		p.total--
		p.mu.Unlock()
		if time.Since(conn.idleSince) < idleTimeout && conn.quiet() {
			return conn
		}
		conn.close()
	}
}

func (p *pool) put(origin string, conn *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for other, kept := range p.byOrigin {
		if p.total < p.size {
			break
		}
		if len(kept) > 0 { // Any origin's oldest is less likely to be wanted than this one.
			kept[0].close()
			p.byOrigin[other] = slices.Delete(kept, 0, 1)
			p.total--
		}
	}
	conn.idleSince = time.Now()
	p.byOrigin[origin] = append(p.byOrigin[origin], conn)
	p.total++
	if p.expiry == nil {
		p.expiry = time.AfterFunc(idleTimeout/5, func() { p.closeOlderThan(idleTimeout) })
	}
}

func (p *pool) closeAll(origin string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeOf(origin, 0)
}

func (p *pool) closeOlderThan(age time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for origin := range p.byOrigin {
		p.closeOf(origin, age)
	}
	if p.total > 0 {
		p.expiry.Reset(idleTimeout / 5)
	} else {
		p.expiry = nil
	}
}

func (p *pool) closeOf(origin string, age time.Duration) {
	p.byOrigin[origin] = slices.DeleteFunc(p.byOrigin[origin], func(conn *connection) bool {
		old := time.Since(conn.idleSince) >= age
		if old {
			conn.close()
			p.total--
		}
		return old
	})
	if len(p.byOrigin[origin]) == 0 {
		delete(p.byOrigin, origin)
	}
}
