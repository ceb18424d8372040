package chain

import (
	"context"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/when"
	"github.com/wgmux/wgmux/transport"
)

const (
	// Legs begin this far apart on average, or a NAT's table would soon be full.
	legInterval = 10 * time.Millisecond
	legBurst    = 2 * maxPool * legInterval

	// minPatience is the least time after which an answer is taken to be lost.
	minPatience = 200 * time.Millisecond
	firstSetup  = 300 * time.Millisecond
)

// Options configure a [Client].
type Options struct {
	Cap      Cap
	IsStream bool
	Box      *control.Box
	// Message returns the session's next, for the chain's path. Calls may overlap.
	Message func(control.Kind) control.Message
	// Dial opens a flow. Calls may overlap.
	Dial func(context.Context) (transport.ObfuscatedTransport, error)
}

// A Client is a [transport.ObfuscatedTransport] that is made of legs.
type Client struct {
	transport.ObfuscatedTransport // the first leg's, for its Endpoint and Overhead
	options                       Options

	ctx     context.Context // ends with the chain
	end     context.CancelCauseFunc
	dials   sync.WaitGroup
	readers sync.WaitGroup

	delivering sync.Mutex
	deliver    func([][]byte)

	mu         sync.Mutex
	up, down   pool
	spender    spender
	random     *rand.Rand
	turns      uint32
	setup      time.Duration // that a leg has lately taken
	unanswered time.Time     // the first Send since something came
	paidUntil  time.Time     // by the legs so far, at legInterval each
	nextLeg    time.Time
	openedDown bool // the last leg was for the downlink
	failures   int  // dials in a row
	timer      *time.Timer
}

// NewClient returns a chain that begins with a flow on which nothing has been sent.
// It opens no other until Receive is called.
func NewClient(first transport.ObfuscatedTransport, o Options) *Client {
	c := &Client{ObfuscatedTransport: first, options: o, random: control.NewRandom(), setup: firstSetup}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	return c
}

// Send spends the legs that are ready, or holds the packets for the next.
func (c *Client) Send(packets [][]byte) error {
	return c.update(func(now time.Time) {
		c.spender.send(packets, now)
		c.unanswered = when.Any(c.unanswered, now)
	})
}

// Receive keeps legs open, and delivers what they bring.
func (c *Client) Receive(deliver func([][]byte)) error {
	c.deliver = deliver
	_ = c.update(func(now time.Time) {
		c.timer = time.AfterFunc(life, func() { _ = c.update(func(time.Time) {}) })
		l := &leg{flow: c.ObfuscatedTransport, began: now}
		c.up.legs = append(c.up.legs, l)
		c.ask(l, now)
	})
	<-c.ctx.Done()
	c.Close()
	c.readers.Wait()
	return context.Cause(c.ctx)
}

// update applies an event, unless the chain has ended, and does what is then due.
func (c *Client) update(event func(now time.Time)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	now := time.Now()
	event(now)
	if c.timer != nil {
		c.tend(now)
	}
	return nil
}

func (c *Client) tend(now time.Time) {
	// The relay may have spent every grant on packets that were lost.
	if when.Come(when.After(c.unanswered, c.patience()), now) {
		c.unanswered = time.Time{}
		c.down.doubt(now)
	}
	for _, l := range c.up.legs {
		if l.outlet != nil && l.outlet.spent {
			c.up.retire(l, now)
		}
	}
	c.closeDue(&c.up, now)
	c.closeDue(&c.down, now)
	waiting := c.refill(now)
	wake := when.Any(c.up.nextChange(now), c.down.nextChange(now),
		when.After(c.unanswered, c.patience()), when.If(waiting, c.nextLeg))
	if !wake.IsZero() {
		c.timer.Reset(wake.Sub(now))
	}
}

func (c *Client) patience() time.Duration { return max(3*c.setup, minPatience) }

func (c *Client) closeDue(p *pool, now time.Time) {
	for i := len(p.legs) - 1; i >= 0; i-- {
		if when.Come(p.legs[i].closeAt, now) {
			c.drop(p.legs[i])
		}
	}
}

// refill opens a leg if one is wanted, and reports whether another may be.
func (c *Client) refill(now time.Time) (waiting bool) {
	up := c.up.wantsLeg(c.setup, now)
	down := c.down.wantsLeg(c.setup, now)
	if (!up && !down) || now.Before(c.nextLeg) {
		return up || down
	}
	gap := legInterval/2 + time.Duration(c.random.Int64N(int64(legInterval)))
	c.paidUntil = when.Latest(c.paidUntil, now.Add(-legBurst)).Add(gap)
	c.nextLeg = when.Latest(c.paidUntil, now.Add(gap/16))
	c.open(down && (!up || !c.openedDown), now)
	return true
}

// Dropped serves [transport.DropCounter].
func (c *Client) Dropped() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spender.dropped
}

// Close returns once no socket is open.
func (c *Client) Close() error {
	c.mu.Lock()
	c.end(net.ErrClosed)
	for _, l := range slices.Concat(c.up.legs, c.down.legs) {
		c.drop(l)
	}
	c.ObfuscatedTransport.Close() // which is no leg before Receive
	if c.timer != nil {
		c.timer.Stop()
	}
	c.mu.Unlock()
	c.dials.Wait()
	return nil
}
