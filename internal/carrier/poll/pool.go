package poll

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// minConnections are one on which the relay can answer, and one to send on.
	minConnections = 2
	// idleTimeout is below the time for which a relay's lobby keeps a connection.
	idleTimeout = 45 * time.Second

	// The pause after a connection that came to nothing.
	firstPause = 250 * time.Millisecond
	lastPause  = 30 * time.Second
)

// A pool has a client's connections, and says when to open another.
type pool struct {
	all  []*connection
	idle []*connection // the last is used first, so that spare ones time out

	dialling bool
	lastDial time.Time
	pause    time.Duration // zero unless the last connection came to nothing
}

func (p *pool) busy() int { return len(p.all) - len(p.idle) }

// keep returns how many requests the relay may keep waiting. With two, a second
// packet need not wait a round trip for the next request.
func (p *pool) keep() int {
	if len(p.all) > 2*minConnections {
		return 2
	}
	return 1
}

// isLone reports whether a request that waits on c may hold up all sending. Where
// each connection takes one request, the next is always on its way.
func (p *pool) isLone(c *connection) bool {
	return len(p.all) < minConnections && (c.used || p.pause > 0)
}

// dialAt returns when to open a connection, or zero for never. Wanting says that
// a request waits for one.
func (p *pool) dialAt(wanting bool) time.Time {
	needed := len(p.all) < minConnections || (wanting && len(p.all) < MaxConnections)
	return when.If(needed && !p.dialling, when.NotBefore(p.lastDial, p.pause))
}

func (p *pool) noteDial(now time.Time) {
	p.dialling = true
	p.lastDial = now
}

func (p *pool) noteDialled(ok bool) {
	p.dialling = false
	if !ok {
		p.backOff()
	}
}

func (p *pool) backOff() { p.pause = min(max(2*p.pause, firstPause), lastPause) }

func (p *pool) add(c *connection) {
	p.all = append(p.all, c)
	p.rest(c)
}

func (p *pool) rest(c *connection) {
	c.allow(idleTimeout)
	p.idle = append(p.idle, c)
}

func (p *pool) take() *connection {
	last := len(p.idle) - 1
	c := p.idle[last]
	p.idle = p.idle[:last]
	return c
}

// put takes a connection whose request is over.
func (p *pool) put(c *connection, reusable bool) {
	c.request = nil
	if !c.used {
		c.used = true
		p.pause = 0
	}
	if reusable {
		p.rest(c)
	} else {
		p.remove(c)
	}
}

// removeIdle takes a connection that has timed out, or that the other end has closed.
func (p *pool) removeIdle(c *connection, timedOut bool) {
	p.remove(c)
	if !timedOut && !c.used {
		p.backOff()
	}
}

func (p *pool) remove(c *connection) {
	is := func(other *connection) bool { return other == c }
	p.all = slices.DeleteFunc(p.all, is)
	p.idle = slices.DeleteFunc(p.idle, is)
	c.close()
}

func (p *pool) closeAll() {
	for len(p.all) > 0 {
		p.remove(p.all[0])
	}
}
