package relay

import (
	"sync"

	"github.com/wgmux/wgmux/transport"
)

// maxDrainers keeps clients that all rekey at one moment from taking a goroutine
// each, only to wait for the relay's lock.
const maxDrainers = 32

// turns has the clients whose slow queues wait for a drainer, each at most once.
type turns struct {
	mu       sync.Mutex
	waiting  []*client
	drainers int
}

// add reports whether the caller must start a drainer.
func (t *turns) add(c *client) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting = append(t.waiting, c)
	if t.drainers == maxDrainers {
		return false
	}
	t.drainers++
	return true
}

// next puts again, if any, at the back. It returns nil when the drainer is to end.
func (t *turns) next(again *client) *client {
	t.mu.Lock()
	defer t.mu.Unlock()
	if again != nil {
		t.waiting = append(t.waiting, again)
	}
	if len(t.waiting) == 0 {
		t.waiting = nil
		t.drainers--
		return nil
	}
	c := t.waiting[0]
	t.waiting[0] = nil
	t.waiting = t.waiting[1:]
	return c
}

func (r *Relay) drainSoon(c *client) {
	if r.turns.add(c) {
		r.workers.Go(r.drain)
	}
}

// drain gives each client one batch a turn, so that a busy one holds up no other.
func (r *Relay) drain() {
	b := new(transport.Batch)
	for c := r.turns.next(nil); c != nil; {
		if !c.slow.Take(b) {
			c.draining.Add(-1)
			c = r.turns.next(nil)
			continue
		}
		for rest := b.Packets; len(rest) > 0 && !c.forward(rest); rest = rest[1:] {
			r.downlink(c, rest[0])
		}
		c = r.turns.next(c)
	}
}
