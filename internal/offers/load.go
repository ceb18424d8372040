package offers

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/multiplexer"
)

// maxYield is a round of 15 candidates, at the default stagger.
const maxYield = 3 * time.Second

// load checks each stored offer as if it were new, but for its age: when a
// full disk has kept a newer version out, the older is all that may connect.
func (c *Client) load() {
	stored := c.store.read()
	c.history = stored.history
	for _, err := range stored.damaged {
		c.log.Warn("skipping a damaged part of the stored offers", "error", err)
	}
	for _, r := range stored.records[:min(len(stored.records), 2*maxOffers)] {
		if c.ctx.Err() != nil {
			return
		}
		if a, err := c.restore(r.offer); err != nil {
			c.setPending(r.Name, Refused, err)
		} else {
			c.yield()
			c.hold(a, r.Rank)
			c.log.Debug("loaded a stored offer", "offer", a.Name)
		}
	}
}

func (c *Client) restore(o offer) (*accepted, error) {
	var code []byte
	s, err := c.screen(o, nil)
	if err == nil && o.hasModule() {
		code, err = c.store.module(o.Module)
	}
	if err != nil {
		return nil, err
	}
	return c.build(s, code, nil)
}

// yield waits until a running race has tried each of the user's candidates. A
// new candidate starts the round again, which would set the last of them back.
func (c *Client) yield() {
	untried := func(s multiplexer.CandidateStatus) bool { return s.State == multiplexer.Idle }
	for start := time.Now(); time.Since(start) < maxYield && c.ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		c.mu.Lock()
		mux := c.mux
		c.mu.Unlock()
		if mux == nil {
			return
		}
		if s := mux.Status(); s.State != multiplexer.Racing || !slices.ContainsFunc(s.Candidates[:len(c.options.Own)], untried) {
			return
		}
	}
}
