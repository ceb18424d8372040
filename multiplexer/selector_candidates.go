package multiplexer

import (
	"net/netip"
	"slices"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/when"
)

// setCandidates keeps the record and the paths of those that stay.
func (s *selector) setCandidates(next []*candidate) {
	added := s.candidates.replace(next)
	s.dropAll(func(p *path) bool { return !s.candidates.has(p.candidate) })
	if s.race != nil {
		s.race.setOrder(s.raceOrder())
		for _, c := range added {
			s.refresh(c)
			s.race.enqueue(c, c.endpoints)
		}
	}
	s.upgrade.scheduleAll(s.candidates.all, s.now)
	s.effects.noteMTU(s.mtu())
	s.effects.pending = true
}

// refresh asks for c's name to be looked up.
func (s *selector) refresh(c *candidate) {
	if c.host != "" && c.lookup == unwanted && !when.Within(c.lookedUp, lookupInterval, s.now) {
		c.lookup = wanted
		s.effects.pending = true
	}
}

// resolved takes the result of a look-up, for all that share the name at once, lest
// chance order them.
func (s *selector) resolved(host string, addrs []netip.Addr, err error) {
	for _, c := range s.candidates.all {
		if c.host == host {
			s.setAddrs(c, addrs, err)
		}
	}
}

// setAddrs gives new addresses the next turns.
func (s *selector) setAddrs(c *candidate, addrs []netip.Addr, err error) {
	c.lookup = unwanted
	c.lookedUp = s.now
	if err != nil {
		c.err = err
		return
	}
	known := c.endpoints
	c.setAddrs(addrs)
	s.effects.pending = true
	if s.race != nil {
		isKnown := func(e firewall.Endpoint) bool { return slices.Contains(known, e) }
		s.race.enqueue(c, slices.DeleteFunc(slices.Clone(c.endpoints), isKnown))
	}
}
