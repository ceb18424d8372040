package relay

import (
	"slices"
	"time"
)

// Times are counted in sweeps, so that packets need no clock.
const (
	sweepInterval = 10 * time.Second

	// An idle tunnel outlasts its keys (180 s) and most NAT mappings.
	idleSweeps = int(5 * time.Minute / sweepInterval)
	// Unproven and spare flows outlast a persistent keepalive of 25 s.
	briefSweeps = int(30 * time.Second / sweepInterval)
	// WireGuard does not answer keepalives, but a live peer rekeys within 180 s.
	unansweredSweeps = int(3 * time.Minute / sweepInterval)
)

func (r *Relay) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.clients {
		r.expire(c)
	}
	if len(r.clients) == 0 {
		r.sweeper = nil
		return
	}
	r.sweeper.Reset(sweepInterval)
}

func (r *Relay) expire(c *client) {
	c.age++
	c.idle++
	c.unheard++
	for _, f := range slices.Clone(c.flows) {
		if wasActive := f.active.Swap(false); wasActive {
			f.idle = 0
			c.idle = 0
		} else {
			f.idle++
		}
		if ch, ok := f.Flow.(*chained); ok {
			ch.Sweep()
		}
		if f.idle >= briefSweeps && c.downlink.Load() != f {
			r.closeFlow(f)
		}
	}
	neverAnswered := !c.answered() && (c.idle >= briefSweeps || c.age > unansweredSweeps)
	if c.idle >= idleSweeps || neverAnswered {
		r.drop(c)
	}
}
