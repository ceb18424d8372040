package bond

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

const (
	// windowSize is in packets: half of WireGuard's own replay window.
	windowSize = 4096
	maxHeld    = 4 << 20 // bytes, for all windows together
	// maxWindows is the number of keys that WireGuard holds.
	maxWindows = 3
)

// An order puts packets back in sequence. Data is not authenticated, so only a
// report opens a window or makes it jump; data outside one passes straight through.
type order struct {
	windows []*window     // oldest first
	hold    time.Duration // as the other end asks
	active  time.Duration // the last arrival
	resumed time.Duration // since when every path in use should have been heard
	bytes   int

	ready [][]byte
	spent []*buffer
}

// A window orders the packets of one receiver index.
type window struct {
	index uint32
	next  uint64
	held  fifo[held] // by counter
}

type held struct {
	counter uint64
	since   time.Duration // when it, or the first that waits behind it, arrived
	*buffer
}

func (o *order) find(index uint32) int {
	return slices.IndexFunc(o.windows, func(w *window) bool { return w.index == index })
}

func (o *order) covers(at control.Position) bool {
	i := o.find(at.Index)
	return i >= 0 && at.Counter < o.windows[i].next+windowSize
}

// expect takes a report's word on what comes next. One that others have
// overtaken is behind for that reason alone.
func (o *order) expect(next control.Position, newest bool) {
	i := o.find(next.Index)
	if i < 0 {
		if len(o.windows) == maxWindows {
			if o.windows[0].held.len() > 0 {
				return
			}
			o.windows = slices.Delete(o.windows, 0, 1)
		}
		i = len(o.windows)
		o.windows = append(o.windows, &window{index: next.Index})
	}
	if w := o.windows[i]; next.Counter >= w.next+windowSize || (newest && next.Counter+windowSize < w.next) {
		w.next = next.Counter // after an outage, or forgeries that led it astray
	}
}

func (o *order) take(now time.Duration, at control.Position, packet []byte) {
	if now-o.active > o.hold/2 {
		o.resumed = now
	}
	o.active = now
	if !o.covers(at) {
		o.ready = append(o.ready, packet)
		return
	}
	w := o.windows[o.find(at.Index)]
	if at.Counter <= w.next {
		o.ready = append(o.ready, packet)
		w.next = max(w.next, at.Counter+1)
		o.releaseUpTo(w, w.next)
		return
	}
	since := now
	i, _ := slices.BinarySearchFunc(w.held.all(), at.Counter, func(h held, counter uint64) int { return cmp.Compare(h.counter, counter) })
	if i < w.held.len() {
		since = w.held.all()[i].since
	}
	w.held.insert(i, held{at.Counter, since, keep(packet)})
	o.bytes += max(len(packet), fullPacket)
}

// releaseUpTo gives up on what is missing below counter, and releases what
// then follows without a gap.
func (o *order) releaseUpTo(w *window, counter uint64) {
	for w.held.len() > 0 && w.held.first().counter <= max(counter, w.next) {
		h := w.held.pop()
		o.ready = append(o.ready, h.data)
		o.spent = append(o.spent, h.buffer)
		o.bytes -= max(len(h.data), fullPacket)
		w.next = max(w.next, h.counter+1)
	}
}

func (o *order) awaits(now time.Duration, p *Path) bool {
	return p.awaited != 0 && now-max(p.heard, p.awaited, o.resumed) < o.hold
}

// release closes the gaps that every live path has passed, or that have lasted too long.
func (o *order) release(now time.Duration, paths []*Path) {
	for i, w := range o.windows {
		if w.held.len() == 0 {
			continue
		}
		passed := uint64(math.MaxUint64)
		for _, p := range paths {
			switch at := o.find(p.passed.Index); {
			case !o.awaits(now, p) || at > i:
			case at == i:
				passed = min(passed, p.passed.Counter)
			default:
				passed = 0
			}
		}
		o.releaseUpTo(w, passed)
		for w.held.len() > 0 && (now >= w.held.first().since+o.hold || o.bytes > maxHeld) {
			o.releaseUpTo(w, w.held.first().counter)
		}
	}
}

// deadline is when release must run next, or zero.
func (o *order) deadline() (at time.Duration) {
	for _, w := range o.windows {
		if w.held.len() > 0 && (at == 0 || w.held.first().since+o.hold < at) {
			at = w.held.first().since + o.hold
		}
	}
	return at
}
