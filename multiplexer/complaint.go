package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// A direction is loaded from 32 kbit/s. Above 24 Mbit/s a test costs too much,
	// and few would call the path slow.
	loadedRate  = 4e3
	maxTestRate = 3e6
	// A test offers this many times the rate that the path in use delivers, or minLoad.
	overload = 1.75
	minLoad  = 40e3

	// A loaded path is at some limit if it loses this share, or has this queue.
	strainLoss  = 0.003
	strainQueue = 20 * time.Millisecond

	lossyShare   = 0.08
	lossyPackets = 3
)

// A complaint is why the path in use looks bad. Only a comparison with another can
// tell whether that is the path's doing or the link's. The zero value is none.
type complaint struct {
	up, down float64 // bytes a second at which it seems to be held; zero if it is not
	loss     float64 // in the worse direction, if that is lossy
	lagging  bool
}

// complaintOf judges a path whose round trip has been as short as lowest, on a
// network where some path's has been as short as best.
func complaintOf(q probe.Quality, lowest, best time.Duration) (c complaint) {
	queues := isQueued(q.RoundTrip, lowest)
	if isStrained(q.Up, queues && q.Up.Rate > q.Down.Rate) {
		c.up = q.Up.Rate
	}
	if isStrained(q.Down, queues && q.Down.Rate >= q.Up.Rate) {
		c.down = q.Down.Rate
	}
	for _, f := range [...]probe.Flow{q.Up, q.Down} {
		if f.Lost >= lossyPackets && f.Loss() >= lossyShare {
			c.loss = max(c.loss, f.Loss())
		}
	}
	c.lagging = q.RoundTrip > 2*best+2*laggingBy
	if max(q.Up.Rate, q.Down.Rate) > maxTestRate {
		return complaint{}
	}
	return c
}

func isQueued(roundTrip, lowest time.Duration) bool {
	return roundTrip-lowest > max(strainQueue, lowest/4)
}

func isStrained(f probe.Flow, queues bool) bool {
	return f.Rate >= loadedRate && (queues || f.Loss() >= strainLoss)
}

// isUnclear reports whether a path has lost something, but carried too little to tell how much.
func isUnclear(q probe.Quality) bool {
	unclear := func(f probe.Flow) bool { return f.Lost > 0 && f.Sent < probe.EnoughPackets }
	return unclear(q.Up) || unclear(q.Down)
}

func (c complaint) isHeld() bool { return c.up+c.down > 0 }

// load returns what a path must carry to show that it is better.
func (c complaint) load() (l probe.Load) {
	if c.up > 0 {
		l.Up = max(overload*c.up, minLoad)
	}
	if c.down > 0 {
		l.Down = max(overload*c.down, minLoad)
	}
	return l
}

// isFarWorse reports whether c is news to one who has looked into old.
func (c complaint) isFarWorse(old complaint) bool {
	slower := func(rate, was float64) bool { return rate > 0 && (was == 0 || rate < was/2) }
	return slower(c.up, old.up) || slower(c.down, old.down) || c.loss > old.loss+2*lossyShare || (c.lagging && !old.lagging)
}

// worstOf returns a complaint than which neither is far worse.
func worstOf(a, b complaint) complaint {
	slowest := func(x, y float64) float64 {
		if x == 0 || y == 0 {
			return x + y
		}
		return min(x, y)
	}
	return complaint{slowest(a.up, b.up), slowest(a.down, b.down), max(a.loss, b.loss), a.lagging || b.lagging}
}

// A hold says for how long a path has been held at about one rate.
type hold struct {
	since time.Time
	peak  float64
}

func (h *hold) note(c complaint, now time.Time) {
	rate := max(c.up, c.down)
	// A few packets make a rate uneven, so a young hold is not put off again.
	hasFallen := rate < 0.85*h.peak && !when.Within(h.since, 2*steadyAfter, now)
	switch {
	case !c.isHeld():
		*h = hold{}
	case h.since.IsZero() || hasFallen:
		*h = hold{now, rate}
	default:
		h.peak = max(h.peak, rate)
	}
}
