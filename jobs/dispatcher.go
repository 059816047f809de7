package jobs

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/postrider/postrider/internal/spawn"
)

const (
	// SweepPeriod is how long work can wait that no job or timer announced.
	SweepPeriod     = time.Second
	reconcilePeriod = 5 * time.Second
	claimsAtOnce    = 64
	// A claim skips rows that are locked, as by a subscription or a cancel that
	// follows close on a send. So one that finds nothing is repeated once.
	secondLookAfter = 20 * time.Millisecond
)

// Queue is a table of work that workers claim: runs, or cursors.
type Queue interface {
	// Allowance is called under the dispatcher's lock, so it must be quick.
	Allowance(Lane) Allowance
	// Claim takes, for each grant, up to its count of the lane's oldest due rows.
	Claim(context.Context, *Term, []Grant) ([]Claim, error)
	// Waiting lists the lanes that have due work which this worker can do.
	Waiting(context.Context) ([]Backlog, error)
	// Reconcile frees rows that a claim took although it seemed to fail. It is
	// never called while Claim runs.
	Reconcile(context.Context, *Term) error
}

// Backlog is a lane with due work, and when the oldest of it fell due.
type Backlog struct {
	Lane
	Since time.Time
}

// Grant lets a lane claim. Starting at Since spares the index scan the dead
// entries of all the work done before.
type Grant struct {
	Backlog
	Count int
	share Lane
	// settled is set if finding nothing is no reason to look again.
	settled bool
}

// Claim is one claimed row.
type Claim struct {
	// Grant is an index into the grants.
	Grant int
	Due   time.Time
	// Work gets a goroutine, and has a slot until it returns.
	Work func()
}

// Dispatcher claims work from the lanes that are awake, in turns, as far as
// its slots go. It is the only claimer of its queue in a process, so claims
// are batched by themselves.
type Dispatcher struct {
	queue   Queue
	lease   *Lease
	nudge   chan struct{}
	working sync.WaitGroup

	mu       sync.Mutex
	slots    slots
	turns    []Lane // the awake lanes, longest unserved first
	since    map[Lane]time.Time
	urged    map[Lane]bool // awake because work is known to be there
	claiming []Lane
	stopped  bool
}

// NewDispatcher returns a dispatcher with size slots.
func NewDispatcher(queue Queue, lease *Lease, size int) *Dispatcher {
	return &Dispatcher{queue: queue, lease: lease, nudge: make(chan struct{}, 1), slots: newSlots(size), since: map[Lane]time.Time{}, urged: map[Lane]bool{}}
}

// Wake says that a lane has work that fell due at since, by the database's clock.
func (d *Dispatcher) Wake(lane Lane, since time.Time) {
	d.mu.Lock()
	d.wake(lane, since)
	d.urged[lane] = true
	d.mu.Unlock()
	d.Nudge()
}

func (d *Dispatcher) lookAgain(missed Backlog) {
	d.mu.Lock()
	d.wake(missed.Lane, missed.Since)
	d.mu.Unlock()
	d.Nudge()
}

func (d *Dispatcher) wake(lane Lane, since time.Time) {
	earlier, awake := d.since[lane]
	if !awake {
		d.turns = append(d.turns, lane)
	}
	if !awake || since.Before(earlier) {
		d.since[lane] = since
	}
}

// Nudge says that an allowance has grown.
func (d *Dispatcher) Nudge() {
	select {
	case d.nudge <- struct{}{}:
	default:
	}
}

// Crowded lists the names of the lanes in which work waits for a slot.
func (d *Dispatcher) Crowded() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	names := make([]string, 0, len(d.claiming))
	for _, lane := range slices.Concat(d.claiming, d.turns[:min(len(d.turns), claimsAtOnce)]) {
		names = append(names, lane.Name)
	}
	return names
}

// Contended reports whether any work waits for a slot.
func (d *Dispatcher) Contended() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.turns)+len(d.claiming) > 0
}

// Adopt gives a slot to work that was claimed elsewhere, if its lane has room.
func (d *Dispatcher) Adopt(lane Lane, work func()) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	allowed := d.queue.Allowance(lane)
	if d.stopped || !d.slots.hasRoom(lane, allowed) {
		return false
	}
	d.slots.add(lane, allowed.Share, 1)
	d.start(lane, allowed.Share, work)
	return true
}

func (d *Dispatcher) start(lane, share Lane, work func()) {
	d.working.Add(1)
	spawn.Go(func() {
		defer d.working.Done()
		work()
		d.mu.Lock()
		d.slots.add(lane, share, -1)
		wanted := len(d.turns) > 0
		d.mu.Unlock()
		if wanted {
			d.Nudge()
		}
	})
}

// Run claims until ctx ends, and returns when all the work it started has.
func (d *Dispatcher) Run(ctx context.Context) {
	var sweeper sync.WaitGroup
	sweeper.Go(func() { Every(ctx, SweepPeriod, "sweep", d.sweep) })
	reconcile := time.NewTicker(reconcilePeriod)
	defer reconcile.Stop()
	// A claim that is cut short may commit, so stopping lets it finish.
	uncut := context.WithoutCancel(ctx)
	for ctx.Err() == nil {
		select {
		case <-d.nudge:
			d.dispatch(uncut)
		case <-reconcile.C:
			_ = d.queue.Reconcile(ctx, d.lease.Term()) // the sweep reports an outage
		case <-ctx.Done():
		}
	}
	d.mu.Lock()
	d.stopped = true
	d.mu.Unlock()
	sweeper.Wait()
	d.working.Wait()
}

func (d *Dispatcher) sweep(ctx context.Context) error {
	waiting, err := d.queue.Waiting(ctx)
	for _, backlog := range waiting {
		d.Wake(backlog.Lane, backlog.Since)
	}
	if d.Contended() {
		d.Nudge()
	}
	return err
}

func (d *Dispatcher) dispatch(ctx context.Context) {
	term := d.lease.Term()
	if !term.Valid() {
		return // the next sweep tries again
	}
	grants := d.grant()
	if len(grants) == 0 {
		return
	}
	claims, err := d.queue.Claim(ctx, term, grants)
	if err != nil {
		slog.Warn("could not claim work; the next sweep tries again", "error", err)
		claims = nil
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.claiming = nil
	for _, claim := range claims {
		grant := &grants[claim.Grant]
		grant.Count--
		grant.settled = true
		if claim.Due.After(grant.Since) {
			grant.Since = claim.Due
		}
		d.start(grant.Lane, grant.share, claim.Work)
	}
	for _, grant := range grants {
		d.slots.add(grant.Lane, grant.share, -grant.Count)
		if grant.Count == 0 {
			d.wake(grant.Lane, grant.Since) // it may hold more
		} else if !grant.settled {
			time.AfterFunc(secondLookAfter, func() { d.lookAgain(grant.Backlog) })
		}
	}
	if len(d.turns) > 0 {
		d.Nudge()
	}
}

// grant reserves slots, one for each lane in turn, and puts the lanes that got
// any to sleep. A Wake during the claim is therefore never lost.
func (d *Dispatcher) grant() []Grant {
	d.mu.Lock()
	defer d.mu.Unlock()
	var grants []Grant
	var allowances []Allowance
	d.turns = slices.DeleteFunc(d.turns, func(lane Lane) bool {
		if len(grants) == claimsAtOnce {
			return false
		}
		allowed := d.queue.Allowance(lane)
		if !d.slots.hasRoom(lane, allowed) {
			return false
		}
		d.slots.add(lane, allowed.Share, 1)
		grants = append(grants, Grant{Backlog: Backlog{Lane: lane, Since: d.since[lane]}, Count: 1, share: allowed.Share, settled: !d.urged[lane]})
		allowances = append(allowances, allowed)
		d.claiming = append(d.claiming, lane)
		delete(d.since, lane)
		delete(d.urged, lane)
		return true
	})
	for total, before := len(grants), 0; total > before; {
		before = total
		for i := range grants {
			if grant := &grants[i]; total < claimsAtOnce && d.slots.hasRoom(grant.Lane, allowances[i]) {
				d.slots.add(grant.Lane, grant.share, 1)
				grant.Count++
				total++
			}
		}
	}
	return grants
}
