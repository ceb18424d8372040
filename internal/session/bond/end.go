package bond

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

// epoch is where clocks start, so that an event at time zero is long past.
const epoch = time.Hour

// An end is the state of a Bond. Its owner sets now, reports an event, calls
// advance, and does so again at wake.
type end struct {
	mode   control.Mode
	random *rand.Rand
	now    time.Duration
	wake   time.Duration // zero for never
	paths  []*Path

	next     control.Position // of what WireGuard will send
	last     *Path            // that took the packet before
	inUse    []uint32         // as the other end has been told
	reviewed time.Duration
	heardSeq uint64 // of the newest report on any path
	reports  uint64

	seen  seen
	order order
	batch [][]byte
	spent []*buffer
}

// A Path is one member of a Bond.
type Path struct {
	bond    *Bond
	link    Link
	removed bool

	controller
	flight
	queue    fifo[*buffer]
	queued   int           // bytes
	paced    time.Duration // when the next packet may leave
	busy     time.Duration // until when its bottleneck is expected to be
	lastOwn  time.Duration // when it was last given a packet, and not a copy
	lastData time.Duration
	stalled  bool          // what was sent is overdue
	leftOut  time.Duration // since when, for making things worse

	told       control.Position // the Next that the other end knows
	lastReport time.Duration
	arrivals
}

func newEnd(mode control.Mode, random *rand.Rand) end {
	return end{mode: mode, order: order{hold: minHold}, random: random}
}

func (e *end) add(link Link) *Path {
	p := &Path{link: link, controller: newController()}
	e.paths = append(e.paths, p)
	return p
}

func (e *end) remove(p *Path) {
	p.removed = true
	e.paths = slices.DeleteFunc(e.paths, func(other *Path) bool { return other == p })
	e.reassign(p)
}

// advance does whatever is due, and sets wake.
func (e *end) advance() {
	e.wake = 0
	for _, p := range e.paths {
		if !p.stalled && p.pending.len() > 0 {
			at := p.stallsAt()
			p.stalled = at <= e.now
			e.wakeAt(at)
		}
		if p.stalled {
			e.reassign(p)
		}
	}
	e.review()
	e.announce()
	for _, p := range e.paths {
		e.sendQueued(p)
		switch at := e.reportAt(p); {
		case at > e.now:
			e.wakeAt(at)
		case at != 0:
			e.report(p, e.nextOn(p))
		}
	}
}

// wakeAt asks for advance to run at t, unless that has passed.
func (e *end) wakeAt(t time.Duration) {
	if t > e.now {
		e.wake = earlier(e.wake, t)
	}
}

// earlier returns the earlier of two times, of which a may be zero for never.
func earlier(a, b time.Duration) time.Duration {
	if a == 0 {
		return b
	}
	return min(a, b)
}

func position(data []byte) control.Position {
	return control.Position{Index: wire.Receiver(data), Counter: binary.LittleEndian.Uint64(data[8:])}
}

func after(at control.Position) control.Position {
	at.Counter++
	return at
}
