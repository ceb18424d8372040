//go:build !race

package bond

import (
	"math"
	"time"
)

// segment is TCP's payload in a full packet.
const segment = fullPacket - 32 - 52

// A cubic is a model of a bulk TCP flow (RFC 9438) that acknowledges every
// packet. Three that overtake another count as a loss, so reordering hurts it.
type cubic struct {
	sim  *sim
	send func(number uint64)

	window, threshold float64
	top, reno         float64
	epoch             time.Duration
	next, recovery    uint64
	flying            map[uint64]bool
	oldest            uint64
	progress          time.Duration

	// An acknowledgement is a length of these, so it repeats all before it.
	arrivals []time.Duration
	numbers  []uint64
	known    uint64
}

// tunnelled starts a flow through the bond, from the near side.
func (s *sim) tunnelled() *cubic {
	c := &cubic{send: func(n uint64) { s.near.write(n, fullPacket) }}
	s.far.deliver = func(n uint64) { s.far.write(c.arrive(n), 96) }
	s.near.deliver = c.acked
	return c.start(s)
}

// direct starts a flow on one link, beside the bond.
func (s *sim) direct(l *simLink) *cubic {
	c := new(cubic)
	c.send = func(n uint64) {
		s.cross(l, &l.out, fullPacket, func() {
			ack := c.arrive(n)
			s.cross(l, &l.back, 96, func() { c.acked(ack) })
		})
	}
	return c.start(s)
}

func (c *cubic) start(s *sim) *cubic {
	c.sim = s
	c.window = 10
	c.threshold = math.Inf(1)
	c.flying = map[uint64]bool{}
	c.progress = s.now
	s.at(s.now, c.watch)
	return c
}

// watch is the retransmission timer.
func (c *cubic) watch() {
	if c.sim.now-c.progress > 400*ms {
		c.backOff()
		clear(c.flying)
		c.window = 1
		c.oldest = c.next
		c.progress = c.sim.now
	}
	c.fill()
	c.sim.at(c.sim.now+50*ms, c.watch)
}

func (c *cubic) fill() {
	for len(c.flying) < int(c.window) {
		c.flying[c.next] = true
		c.next++
		c.send(c.next - 1)
	}
}

func (c *cubic) backOff() {
	c.top = c.window
	c.window = max(0.7*c.window, 2)
	c.threshold = c.window
	c.reno = c.window
	c.epoch = c.sim.now
	c.recovery = c.next
}

func (c *cubic) arrive(n uint64) (ack uint64) {
	c.arrivals = append(c.arrivals, c.sim.now)
	c.numbers = append(c.numbers, n)
	return uint64(len(c.numbers))
}

func (c *cubic) acked(ack uint64) {
	for ; c.known < ack; c.known++ {
		c.grow(c.numbers[c.known])
	}
	c.fill()
}

func (c *cubic) grow(n uint64) {
	if !c.flying[n] {
		return
	}
	delete(c.flying, n)
	c.progress = c.sim.now
	for ; c.oldest+3 <= n; c.oldest++ {
		if c.flying[c.oldest] && c.oldest >= c.recovery {
			c.backOff()
		}
		delete(c.flying, c.oldest)
	}
	switch {
	case n < c.recovery:
	case c.window < c.threshold:
		c.window++
	default:
		c.reno += 0.53 / c.window
		t := (c.sim.now - c.epoch).Seconds() - math.Cbrt(c.top*0.3/0.4)
		c.window += min(max(0.4*t*t*t+c.top, c.reno, c.window)-c.window, c.window/2) / c.window
	}
}

// measure runs the simulation for d, and returns the flow's Mbit/s in that time.
func (c *cubic) measure(d time.Duration) float64 {
	c.sim.run(d)
	return c.rate(d)
}

// rate returns Mbit/s over the last d.
func (c *cubic) rate(d time.Duration) float64 {
	n := 0
	for _, at := range c.arrivals {
		if at > c.sim.now-d {
			n++
		}
	}
	return float64(n) * segment * 8 / d.Seconds() / 1e6
}

// goodput is what one TCP flow in plain WireGuard gets from the link, in Mbit/s.
func (l *simLink) goodput() float64 { return l.mbit * segment / (fullPacket + framing) }
