package chain

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// A dial that fails puts the next off, and so many in a row end the chain.
	failurePause = 100 * time.Millisecond
	maxFailures  = 2 * maxPool
	// fullSize is what a leg must still have room for, to be counted on.
	fullSize = 1500
)

func (c *Client) poolOf(l *leg) *pool {
	if l.down {
		return &c.down
	}
	return &c.up
}

func (c *Client) open(down bool, now time.Time) {
	l := &leg{down: down, began: now}
	p := c.poolOf(l)
	p.legs = append(p.legs, l)
	c.openedDown = down
	c.dials.Go(func() { c.dial(l) })
}

func (c *Client) dial(l *leg) {
	flow, err := c.options.Dial(c.ctx)
	if err != nil {
		c.fail(l, err)
		return
	}
	ended := c.update(func(now time.Time) {
		l.flow = flow
		c.ask(l, now)
	})
	if ended != nil {
		flow.Close()
	}
}

// fail takes a leg that could not be opened, or whose flow has ended.
func (c *Client) fail(l *leg, err error) {
	_ = c.update(func(now time.Time) {
		if !slices.Contains(c.poolOf(l).legs, l) {
			return
		}
		c.drop(l)
		if l.outlet != nil {
			return
		}
		c.nextLeg = when.Latest(c.nextLeg, now.Add(failurePause))
		c.failures++
		if c.failures >= maxFailures {
			c.end(err)
		}
	})
}

func (c *Client) drop(l *leg) {
	c.poolOf(l).remove(l)
	c.spender.remove(l.outlet)
	if l.flow != nil {
		l.flow.Close()
	}
}

// ask asks the relay to take l into the chain.
func (c *Client) ask(l *leg, now time.Time) {
	m := c.options.Message(control.Leg)
	m.Downlink = l.down
	l.seq = m.Seq
	l.session = m.Session
	l.asked = now
	l.staleAt = now.Add(c.patience())
	l.closeAt = now.Add(max(answerTimeout, c.patience()))
	c.sendOn(l, m)
	c.readers.Go(func() {
		c.fail(l, l.flow.Receive(func(packets [][]byte) { c.take(l, packets) }))
	})
}

// sendOn ignores errors: Receive reports a flow that has ended.
func (c *Client) sendOn(l *leg, m control.Message) {
	size := minOpening + c.random.IntN(maxOpening-minOpening)
	_ = l.flow.Send([][]byte{c.options.Box.Seal(m, size)})
}

func (c *Client) take(l *leg, packets [][]byte) {
	isData := false
	_ = c.update(func(now time.Time) {
		switch {
		case l.outlet == nil:
			c.takeAnswer(l, packets, now)
		case l.down:
			isData = true
			c.noteArrival(l, packets, now)
		}
	})
	if isData {
		c.delivering.Lock()
		defer c.delivering.Unlock()
		c.deliver(packets)
	}
}

func (c *Client) takeAnswer(l *leg, packets [][]byte, now time.Time) {
	for _, p := range packets {
		m, ok := c.options.Box.Open(p)
		if ok && m.Kind == control.LegAck && m.Acked == l.seq && m.Session == l.session {
			c.start(l, m.Challenge, now)
			return
		}
	}
}

// start puts a leg to use that the relay has answered.
func (c *Client) start(l *leg, challenge control.Challenge, now time.Time) {
	c.failures = 0
	c.setup += (now.Sub(l.began) - c.setup) / 4
	c.turns++
	allowance := c.options.Cap.allowance(l.down, c.options.IsStream)
	l.outlet = &outlet{to: l.flow, turn: c.turns, left: allowance, until: l.asked.Add(life)}
	l.staleAt = l.asked.Add(freshFor - time.Duration(c.random.Int64N(int64(freshFor/4))))
	l.closeAt = now.Add(life + linger)
	if !l.down {
		c.spender.add(l.outlet, now)
		return
	}
	grant := c.options.Message(control.Grant)
	grant.Challenge = challenge
	grant.Turn = c.turns
	grant.Allowance = allowance
	c.sendOn(l, grant)
}

// noteArrival follows the relay, which spends the grants in their order.
func (c *Client) noteArrival(l *leg, packets [][]byte, now time.Time) {
	c.unanswered = time.Time{}
	o := l.outlet
	o.used = true
	for _, p := range packets {
		charge(&o.left, p)
	}
	for _, other := range c.down.legs {
		if other.outlet != nil && other.outlet.turn < o.turn {
			c.down.retire(other, now)
		}
	}
	if o.left.Packets == 0 {
		c.down.retire(l, now)
	} else if !covers(o.left, fullSize) {
		l.staleAt = now
	}
}
