package bond

import (
	"math"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

const (
	reviewInterval = 20 * time.Millisecond
	minLeftOut     = 2 * time.Second
	// maxSkew is the most by which a path may lag the fastest, one way. Every
	// packet would wait for it.
	maxSkew = 150 * time.Millisecond
	// lossMemory is how many packets a loss is held against a path for.
	lossMemory = 1000
)

// review leaves out the paths that would make things worse.
func (e *end) review() {
	if e.mode != control.Aggregate || e.now-e.reviewed < reviewInterval {
		return
	}
	e.reviewed = e.now
	for _, p := range e.paths {
		switch harmful := e.tooLossy(p) || e.tooSlow(p); {
		case harmful && p.leftOut == 0:
			p.leftOut = e.now
		case !harmful && (e.now-p.leftOut > minLeftOut || e.soonest(0) == nil):
			p.leftOut = 0
		}
	}
}

func (e *end) tooSlow(p *Path) bool {
	for _, other := range e.paths {
		if other.usable() && (p.minRTT()-other.minRTT())/2 > maxSkew {
			return true
		}
	}
	return false
}

// tooLossy reports whether one TCP flow would do better on the much cleaner
// paths alone than with p's losses, by the formula of Mathis et al. (1997).
func (e *end) tooLossy(p *Path) bool {
	loss := p.losses.rate()
	if loss == 0 {
		return false
	}
	// The far end is seldom the relay itself, so assume some distance beyond it.
	rtt := max(p.rtt, 20*time.Millisecond)
	clean := 0.0
	unknown := false
	for _, other := range e.paths {
		if other.usable() && other.losses.rate() < loss/4 {
			rtt = max(rtt, other.rtt)
			clean += other.capacity()
			unknown = unknown || e.now-other.saturated > 10*time.Second
		}
	}
	share := p.capacity() / (p.capacity() + clean)
	// Loss keeps traffic too low to fill the others; leaving p out shows what they can do.
	return unknown || clean > 1.22*fullPacket/(rtt.Seconds()*math.Sqrt(loss*max(share, 0.25)))
}

// losses measures what a path loses.
type losses struct {
	packets int64
	events  [4]int64 // the values of packets at the newest bursts of loss
	last    time.Duration
	share   float64 // of the last few hundred packets
}

func (l *losses) add(packets, lost int, now, rtt time.Duration) {
	l.packets += int64(packets)
	if lost > 0 && now-l.last > rtt { // TCP, too, reacts once in a round trip
		l.events = [4]int64{l.packets, l.events[0], l.events[1], l.events[2]}
		l.last = now
	}
	weight := min(float64(packets)/float64(min(l.packets, 500)), 1)
	l.share += weight * (float64(lost)/float64(packets) - l.share)
}

// rate returns bursts of loss for each packet, or zero if they are rare.
func (l *losses) rate() float64 {
	oldest := l.events[len(l.events)-1]
	if oldest == 0 || l.packets-oldest > lossMemory {
		return 0
	}
	return float64(len(l.events)-1) / float64(l.packets-oldest)
}
