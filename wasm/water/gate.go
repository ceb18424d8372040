package water

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/fair"
)

// Limits on a listener.
const (
	maxInstances = 1024
	maxStrangers = 32  // that have an instance
	maxWaiting   = 256 // for one

	startBurst    = 16
	startInterval = time.Second / 8 // between instances, after a burst
)

// A gate decides which connections get an instance. Whatever is scarce goes to
// the source with the fewest strangers, and is taken from that with the most,
// so that no one source can lock the others out.
type gate struct {
	mu                 sync.Mutex
	waiting, strangers []*ticket           // oldest first
	load               fair.Queue[*ticket] // of both
	instances          int
	rested             time.Time // when a whole burst is allowed again
	timer              *time.Timer
}

// A ticket is one connection's place at a gate.
type ticket struct {
	gate     *gate
	source   fair.Source
	evict    func()
	admitted chan struct{}
	known    atomic.Bool
	running  bool // under the gate's lock
}

// enqueue adds a connection, which the gate may end with evict.
func (g *gate) enqueue(source fair.Source, evict func()) *ticket {
	t := &ticket{gate: g, source: source, evict: evict, admitted: make(chan struct{})}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.add(&g.waiting, t)
	if len(g.waiting) > maxWaiting {
		g.evictFrom(&g.waiting)
	}
	g.advance()
	return t
}

// markKnown makes t a stranger no longer. It may be called again.
func (t *ticket) markKnown() {
	if t.known.Load() { // cheaper than the swap
		return
	}
	if already := t.known.Swap(true); already {
		return
	}
	g := t.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if wasStranger := g.remove(&g.strangers, t); wasStranger {
		// The rate is for strangers. Clients that return after a restart need not queue.
		g.rested = g.rested.Add(-startInterval)
		g.advance()
	}
}

// release is called once, when the connection has ended.
func (t *ticket) release() {
	g := t.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	g.remove(&g.waiting, t)
	g.remove(&g.strangers, t)
	if t.running {
		g.instances--
	}
	g.advance()
}

// advance admits as many as the limits allow.
func (g *gate) advance() {
	if g.timer != nil {
		g.timer.Stop()
	}
	for len(g.waiting) > 0 && g.instances < maxInstances {
		now := time.Now()
		if g.rested.Before(now) {
			g.rested = now
		}
		if early := g.rested.Sub(now) - (startBurst-1)*startInterval; early > 0 {
			g.timer = time.AfterFunc(early, func() {
				g.mu.Lock()
				defer g.mu.Unlock()
				g.advance()
			})
			return
		}
		g.rested = g.rested.Add(startInterval)
		g.admit()
	}
}

func (g *gate) admit() {
	next := g.waiting[0]
	for _, t := range g.waiting {
		if g.byLoad(t, next) <= 0 { // the newest is the likeliest to be still there
			next = t
		}
	}
	g.remove(&g.waiting, next)
	if !next.known.Load() {
		if len(g.strangers) == maxStrangers {
			g.evictFrom(&g.strangers)
		}
		g.add(&g.strangers, next)
	}
	g.instances++
	next.running = true
	close(next.admitted)
}

func (g *gate) byLoad(a, b *ticket) int {
	return cmp.Compare(g.load.Load(0, a.source), g.load.Load(0, b.source))
}

// evictFrom ends the oldest connection of the busiest source.
func (g *gate) evictFrom(list *[]*ticket) {
	t := slices.MaxFunc(*list, g.byLoad)
	g.remove(list, t)
	go t.evict()
}

func (g *gate) add(list *[]*ticket, t *ticket) {
	*list = append(*list, t)
	g.load.Add(t, 0, t.source)
}

func (g *gate) remove(list *[]*ticket, t *ticket) bool {
	i := slices.Index(*list, t)
	if i < 0 {
		return false
	}
	*list = slices.Delete(*list, i, i+1)
	g.load.Remove(t)
	return true
}
