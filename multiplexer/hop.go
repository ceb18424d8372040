package multiplexer

import (
	"net/netip"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/when"
)

// A flow to a range of ports lasts for shortestHop and then a time that has no
// memory, so that the last hop says little about the next.
const (
	shortestHop = 10 * time.Second
	meanExtra   = 30 * time.Second
	longestHop  = 3 * time.Minute
)

// hops reports whether c has a range of ports. Its endpoints then stand for their addresses.
func (c *candidate) hops() bool { return c.LastPort > c.port }

// hopAt returns when a flow of c that begins now is to give way to one to another port.
func (c *candidate) hopAt(random dice, now time.Time) time.Time {
	if !c.hops() {
		return when.Never()
	}
	extra := time.Duration(random.ExpFloat64() * float64(meanExtra))
	return now.Add(shortestHop + extra%(longestHop-shortestHop))
}

// nextEndpoint returns where c's next flow to an address goes. In a range, that
// is any port but the last flow's, which may be the one that is blocked.
func (c *candidate) nextEndpoint(to firewall.Endpoint, random dice) firewall.Endpoint {
	if !c.hops() {
		return to
	}
	count := int(c.LastPort-c.port) + 1
	if c.hopPort < c.port {
		c.hopPort = c.port + uint16(random.IntN(count))
	} else {
		c.hopPort = c.port + uint16((int(c.hopPort-c.port)+1+random.IntN(count-1))%count)
	}
	to.Addr = netip.AddrPortFrom(to.Addr.Addr(), c.hopPort)
	return to
}

// leadsTo reports whether p is one of c's paths to an endpoint's address.
func (p *path) leadsTo(c *candidate, to firewall.Endpoint) bool {
	return p.candidate == c && p.endpoint.Addr.Addr() == to.Addr.Addr()
}
