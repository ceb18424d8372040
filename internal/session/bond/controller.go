package bond

import (
	"slices"
	"time"
)

const (
	fullPacket = 1452

	firstWindow = 32 * fullPacket
	minWindow   = 3 * fullPacket
	maxWindow   = maxPending * fullPacket

	// target is the queue that a path keeps at its bottleneck: enough to ride
	// out late timers, and to show at once when the link has room for more.
	target = 10 * time.Millisecond
	// shallowTarget is below where CoDel starts to drop.
	shallowTarget = 4 * time.Millisecond
	shallowFor    = 10 * time.Second

	// A queue that outlasts this much yielding is someone else's.
	yieldRounds = 4
	minYield    = 250 * time.Millisecond
	competeFor  = 10 * time.Second
	maxQueueing = 200 * time.Millisecond
)

// A controller sets the window of one path. Alone on a link it steers by the
// queue's delay, and so causes no loss that the flows in the tunnel would take
// for congestion. That would yield everything to a flow that fills the queue,
// so beside one it steers by loss, as that flow does.
type controller struct {
	estimate
	window   int // bytes that may be in flight
	starting bool

	cut       time.Duration // when loss last shrank the window
	shallow   time.Duration // when loss last came with no long queue to warn of it
	saturated time.Duration // when there last was a queue
	long      time.Duration // and a long one
	yielding  time.Duration // since when the queue has been too long
	competing time.Duration // since when
	before    int           // the window when yielding began
}

func newController() controller { return controller{window: firstWindow, starting: true} }

// round is how long a byte counts against the window.
func (c *controller) round() time.Duration { return c.rtt + eagerReport }

// pace is the gap after a packet. It is short enough for the window to be the limit.
func (c *controller) pace(bytes int) time.Duration {
	gap := c.round() * time.Duration(bytes) / time.Duration(c.window)
	if c.starting {
		return gap / 2
	}
	return gap * 4 / 5
}

// capacity is in bytes a second. It is a guess until the link has been full.
func (c *controller) capacity() float64 {
	if c.starting || c.competing != 0 {
		return max(c.rate, float64(c.window)/c.round().Seconds())
	}
	return max(c.rate, fullPacket/c.round().Seconds())
}

// standing is the queue that a rival keeps at the bottleneck.
func (c *controller) standing() time.Duration {
	if c.competing == 0 {
		return 0
	}
	return slices.Min(c.queues[:])
}

// transmission is how long the path takes to send so many bytes.
func (c *controller) transmission(bytes int) time.Duration {
	return time.Duration(float64(bytes) / c.capacity() * float64(time.Second))
}

func (c *controller) goal(now time.Duration) time.Duration {
	goal := target
	if now-c.shallow < shallowFor {
		goal = shallowTarget
	}
	// On a slow link the smallest window makes a queue by itself.
	return goal + time.Duration(2*fullPacket/max(c.topRate, 1e5)*float64(time.Second))
}

func (c *controller) update(now time.Duration, s sample) {
	c.measure(now, s)
	queue := slices.Min(c.queues[:])
	goal := c.goal(now)
	c.chooseMode(now, queue, goal)
	if queue > target/2 {
		c.starting = false
		c.saturated = now
	}
	if queue > 2*target {
		c.long = now
	}

	// Growth is a share of the window for each round.
	onePacket := float64(fullPacket) / float64(c.window)
	growth := float64(goal-queue) / float64(2*c.round())
	switch {
	case s.lost && now-c.cut > c.round():
		if c.competing == 0 && now-c.long > 2*c.round() {
			c.shallow = now
		}
		c.window = c.window * 7 / 10
		c.cut = now
		c.starting = false
		growth = 0
	case c.competing != 0:
		growth = onePacket
	case c.draining(now):
		growth = -float64(queue+time.Millisecond) / float64(2*c.round())
	case now-c.shallow < shallowFor:
		growth = min(growth, max(onePacket, 0.02))
	case c.starting:
		growth = 1
	case queue < target/4:
		growth = max(growth, 0.25)
	}
	windowUsed := s.peak > c.window*7/10 || (c.starting && s.peak > c.window/2)
	if growth < 0 || windowUsed {
		c.window += int(max(growth, -0.5) * float64(min(s.bytes, c.window)))
	}
	if queue > goal && c.competing == 0 {
		// After a quick start, or a drop in the link's rate, steps would take too long.
		c.window = min(c.window, int(1.25*c.rate*(s.rtt-c.queues[0]+eagerReport+goal).Seconds()))
	}
	c.window = min(max(c.window, minWindow), maxWindow)
}

// draining is true for a moment in each rttMemory. A queue that never empties
// would come to count as distance, and another be built on top of it.
func (c *controller) draining(now time.Duration) bool {
	return !c.starting && now-c.minSince > rttMemory-2*yieldRounds*c.round()
}

// chooseMode stops competing now and then, to see whether the rival is still there.
func (c *controller) chooseMode(now, queue, goal time.Duration) {
	switch {
	case queue < goal+goal/2:
		c.yielding = 0
		c.competing = 0
	case c.competing != 0:
		if now-c.competing > competeFor || queue > maxQueueing {
			c.competing = 0
			c.yielding = now
			c.before = c.window
		}
	case c.yielding == 0:
		c.yielding = now
		c.before = c.window
	case now-c.yielding > max(minYield, yieldRounds*c.round()) && queue < maxQueueing:
		c.yielding = 0
		c.competing = now
		c.window = max(c.window, c.before)
	}
}
