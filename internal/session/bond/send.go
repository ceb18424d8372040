package bond

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

const (
	// A packet is dropped if it would wait longer than the slowest path's round
	// trip, within these bounds. That drop is what tells the flows in the tunnel
	// to slow down, and the wait is what keeps every link busy while they do.
	minWait = 30 * time.Millisecond
	maxWait = 100 * time.Millisecond
	// minQueue lets a new flow's first windows in, however slow the links seem.
	minQueue = 20 * fullPacket
	maxQueue = 2 << 20 // bytes, for all paths together

	// stickiness keeps light traffic on one path, where it needs no reordering.
	stickiness = time.Millisecond
	// burst is how far pacing may lag; timers are no finer than half of it.
	burst = 2 * time.Millisecond

	// A path that carries nothing of its own is measured with copies.
	idleCopyInterval  = time.Second
	trialCopyInterval = 10 * time.Millisecond
	stallCopyInterval = 50 * time.Millisecond
)

func (e *end) send(packets [][]byte) bool {
	if len(e.paths) == 0 || len(packets) == 0 {
		return len(e.paths) > 0
	}
	if e.mode == control.Duplicate || e.soonest(0) == nil {
		for _, p := range e.paths {
			e.sendCopies(p, packets)
		}
		e.next = after(position(packets[len(packets)-1]))
		return true
	}
	for _, packet := range packets {
		e.next = position(packet)
		e.assign(packet)
	}
	e.next = after(e.next)
	e.announce()
	for _, p := range e.paths {
		if p.queue.len() == 0 && e.now-p.lastData >= p.copyInterval() {
			e.sendCopies(p, packets[len(packets)-1:])
		}
	}
	return true
}

func (p *Path) usable() bool { return p.rtt != 0 && !p.stalled && p.leftOut == 0 }

func (p *Path) copyInterval() time.Duration {
	switch {
	case p.stalled || p.rtt == 0:
		return stallCopyInterval
	case p.leftOut != 0 && p.losses.rate() > 0:
		return max(trialCopyInterval, p.transmission(4*fullPacket))
	}
	return idleCopyInterval
}

// delay predicts how long a packet given to p now takes to arrive.
func (p *Path) delay(now time.Duration, size int) time.Duration {
	return p.minRTT()/2 + max(p.busy-now, p.standing()) + p.transmission(size)
}

// soonest returns the path that would deliver a packet first, if any is usable.
// So a slow path gets none until the queue of a fast one makes up the
// difference, and packets arrive nearly in order.
func (e *end) soonest(size int) (best *Path) {
	var least time.Duration
	for _, p := range e.paths {
		if !p.usable() {
			continue
		}
		delay := p.delay(e.now, size)
		if p == e.last {
			delay -= stickiness
		}
		if best == nil || delay < least {
			best = p
			least = delay
		}
	}
	return best
}

// assign queues a copy of the packet on one path, or drops it.
func (e *end) assign(packet []byte) {
	p := e.soonest(len(packet))
	if p == nil || e.full(p) {
		return
	}
	e.last = p
	p.lastOwn = e.now
	p.queue.push(keep(packet))
	p.queued += len(packet)
	p.busy = max(p.busy, e.now) + p.transmission(len(packet))
}

func (e *end) full(best *Path) bool {
	var (
		queued, packets int
		slowest         time.Duration
	)
	for _, p := range e.paths {
		queued += p.queued
		packets += p.queue.len()
		if p.usable() {
			slowest = max(slowest, p.minRTT()+2*p.standing())
		}
	}
	wait := min(best.transmission(best.queued), best.busy-e.now-target) - (slowest-best.minRTT())/2 + best.standing()
	return max(queued, packets*fullPacket) >= maxQueue || (queued >= minQueue && wait > min(max(slowest, minWait), maxWait))
}

// reassign moves p's queue to the other paths.
func (e *end) reassign(p *Path) {
	for p.queue.len() > 0 {
		b := p.queue.pop()
		p.queued -= len(b.data)
		e.assign(b.data)
		b.recycle()
	}
}

// sendQueued sends what p's window and pace allow.
func (e *end) sendQueued(p *Path) {
	for p.queue.len() > 0 && p.inFlight < p.window {
		if p.paced > e.now {
			e.wakeAt(p.paced)
			break
		}
		b := p.queue.first()
		e.stage(p, b)
		p.queue.pop()
		p.queued -= len(b.data)
		p.paced = max(p.paced, e.now-burst) + p.pace(len(b.data))
	}
	e.flush(p)
}

func (e *end) sendCopies(p *Path, packets [][]byte) {
	for _, packet := range packets {
		e.stage(p, keep(packet))
	}
	e.flush(p)
}

// stage adds a packet to the batch for p.
func (e *end) stage(p *Path, b *buffer) {
	at := position(b.data)
	if at.Index != p.told.Index {
		// The other end orders only the indices that a report has named.
		e.flush(p)
		e.report(p, at)
	}
	p.told = after(at)
	p.lastData = e.now
	p.noteSent(e.now, at, len(b.data))
	e.wakeAt(p.stallsAt())
	e.batch = append(e.batch, b.data)
	e.spent = append(e.spent, b)
}

func (e *end) flush(p *Path) {
	if len(e.batch) == 0 {
		return
	}
	if err := p.link.Send(e.batch); err != nil {
		p.stalled = true
	}
	e.batch = e.batch[:0]
	e.spent = free(e.spent)
}
