// Package bond carries one session's data over several paths at once. Client
// and relay each run a Bond, and the two exchange reports on every path. Data
// packets gain no header: WireGuard's counter names and orders them.
//
// The logic is in type end, which reads no clock and takes no lock; this file
// gives it both. docs/bonding.md describes the whole.
package bond

import (
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

// A Bond is one end of a session's paths. Its methods, and those of its paths,
// may run concurrently. Only [Path.Receive] may wait.
type Bond struct {
	start time.Time

	// delivering comes before mu, and keeps batches in order. Nothing else
	// needs it, so deliver may block, or call back.
	delivering sync.Mutex
	deliver    func(packets [][]byte)

	mu              sync.Mutex
	end             end
	pacer, releaser alarm
}

// A Link is a way to the other end.
type Link struct {
	// Send may overwrite its packets. It must not block, or call the Bond.
	Send func(packets [][]byte) error
	Box  *control.Box
	// Header has the Session, Path and Challenge of reports, in both directions.
	Header control.Message
}

// New returns a Bond without paths, which lends what arrives to deliver.
func New(mode control.Mode, deliver func(packets [][]byte)) *Bond {
	b := &Bond{start: time.Now(), deliver: deliver, end: newEnd(mode, control.NewRandom())}
	b.pacer.ring = func() {
		b.lock()
		defer b.advanceAndUnlock()
		b.pacer.at = 0
	}
	b.releaser.ring = func() { b.receive(nil, nil) }
	return b
}

// Add adds a path.
func (b *Bond) Add(link Link) *Path {
	b.lock()
	defer b.advanceAndUnlock()
	p := b.end.add(link)
	p.bond = b
	return p
}

// Remove takes p out. Once no path is left, the Bond's timers run out.
func (p *Path) Remove() {
	p.bond.lock()
	defer p.bond.advanceAndUnlock()
	p.bond.end.remove(p)
}

// Send takes data packets from WireGuard, and keeps no reference to them. It
// reports false if there is no path.
func (b *Bond) Send(packets [][]byte) bool {
	b.lock()
	defer b.advanceAndUnlock()
	return b.end.send(packets)
}

// Receive takes the data packets that p has brought. It is also called with
// none after TakeReport, since a report can end a wait.
func (p *Path) Receive(packets [][]byte) { p.bond.receive(p, packets) }

func (b *Bond) receive(p *Path, packets [][]byte) {
	b.delivering.Lock()
	defer b.delivering.Unlock()
	b.lock()
	if p == nil {
		b.releaser.at = 0
	}
	ready := b.end.receive(p, packets)
	b.advanceAndUnlock()
	if len(ready) > 0 {
		b.deliver(ready)
	}
}

// TakeReport takes a report that p has brought.
func (p *Path) TakeReport(m control.Message) {
	p.bond.lock()
	defer p.bond.advanceAndUnlock()
	p.bond.end.takeReport(p, m)
}

// Status returns a snapshot of p.
func (p *Path) Status() Status {
	p.bond.mu.Lock()
	defer p.bond.mu.Unlock()
	return p.status(p.bond.clock())
}

// clock is never zero, which stands for "never".
func (b *Bond) clock() time.Duration { return time.Since(b.start) + epoch }

// lock also brings the end's clock up to date.
func (b *Bond) lock() {
	b.mu.Lock()
	b.end.now = b.clock()
}

// advanceAndUnlock does what has become due, and sets the timers for the rest.
func (b *Bond) advanceAndUnlock() {
	defer b.mu.Unlock()
	e := &b.end
	e.advance()
	b.pacer.set(e.now, e.wake)
	b.releaser.set(e.now, e.order.deadline())
}

// An alarm is a timer that is only ever moved forward: ringing early does no
// harm, and resetting one costs.
type alarm struct {
	ring  func()
	timer *time.Timer
	at    time.Duration
}

func (a *alarm) set(now, at time.Duration) {
	if at == 0 || (a.at != 0 && a.at <= at) {
		return
	}
	a.at = at
	if a.timer == nil {
		a.timer = time.AfterFunc(at-now, a.ring)
	} else {
		a.timer.Reset(at - now)
	}
}
