package multiplexer

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/resolve"
	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
	"github.com/wgmux/wgmux/transport"
)

// lookupInterval is the least time between two look-ups of one name.
const lookupInterval = 2 * time.Second

var errNotPublic = errors.New("its host has an address that is not public")

// A candidate is a transport.Candidate and its record.
type candidate struct {
	transport.Candidate
	host      string // a name to look up, or empty for an IP address
	port      uint16
	hopPort   uint16 // of its last flow, if it hops
	endpoints []firewall.Endpoint
	lookup    progress
	lookedUp  time.Time

	err           error     // why the last try failed
	silent        bool      // tried in the last race, and did not answer
	earlyFailures int       // paths in a row that died young
	setbacks      int       // early failures, and what else puts off a return to it
	muteSince     time.Time // when it last had a fair chance, and did not answer
	failedYoung   time.Time // when it last did, until that is looked into
	isBlameless   bool      // its last path lasted, or died with the network

	returnAt time.Time     // when it may next be tried, if it is preferred
	quality  probe.Quality // as last measured
	mtu      int           // likewise, for the WireGuard interface; zero if unknown

	soundingsLeft  int  // that its last death gives cause for
	soundingDepth  int  // for those
	passedSounding bool // its last one found no cap
	soundings      int  // lately
	soundAt        time.Time

	bondTries int // since it was last in the bond
	bondAt    time.Time
	handicap  handicap
	isPooled  bool // a path of it has opened several sockets
}

// A progress is the state of work that the Multiplexer does for the selector.
type progress uint8

const (
	unwanted progress = iota
	wanted
	started
)

func newCandidates(specs []transport.Candidate) ([]*candidate, error) {
	if len(specs) == 0 {
		return nil, errors.New("multiplexer: no candidate")
	}
	var all []*candidate
	for _, spec := range specs {
		host, port, _ := net.SplitHostPort(spec.Address)
		number, _ := strconv.ParseUint(port, 10, 32)
		switch {
		case spec.Name == "":
			return nil, fmt.Errorf("multiplexer: the candidate for %q has no Name", spec.Address)
		case host == "" || number == 0 || number > 65535:
			return nil, fmt.Errorf("multiplexer: candidate %q: the address must be host:port", spec.Name)
		case spec.Dial == nil:
			return nil, fmt.Errorf("multiplexer: candidate %q has no Dial", spec.Name)
		case slices.ContainsFunc(all, func(c *candidate) bool { return c.Name == spec.Name }):
			return nil, fmt.Errorf("multiplexer: two candidates are named %q", spec.Name)
		}
		c := &candidate{Candidate: spec, host: host, port: uint16(number)}
		if addr, err := netip.ParseAddr(host); err == nil {
			c.host = ""
			c.setAddrs([]netip.Addr{addr})
		}
		all = append(all, c)
	}
	slices.SortStableFunc(all, func(a, b *candidate) int { return cmp.Compare(a.Priority, b.Priority) })
	return all, nil
}

func (c *candidate) setAddrs(addrs []netip.Addr) {
	c.endpoints = nil
	for _, addr := range addrs {
		if c.PublicOnly && !resolve.IsPublic(addr) {
			c.err = errNotPublic
			continue
		}
		c.endpoints = append(c.endpoints, firewall.Endpoint{Addr: netip.AddrPortFrom(addr.Unmap(), c.port), Protocol: c.Protocol})
	}
}

func compareEndpoints(a, b firewall.Endpoint) int {
	return cmp.Or(a.Addr.Compare(b.Addr), cmp.Compare(a.Protocol, b.Protocol))
}

// sameRemote reports whether c's paths and record hold for other too.
func (c *candidate) sameRemote(other *candidate) bool {
	sameSocket := c.Address == other.Address && c.LastPort == other.LastPort && c.Protocol == other.Protocol && c.Device == other.Device
	return c.Name == other.Name && sameSocket && c.PublicOnly == other.PublicOnly
}

// endpointFor returns one of c's endpoints, and another for the next attempt.
func (c *candidate) endpointFor(attempt int) firewall.Endpoint {
	return c.endpoints[attempt%len(c.endpoints)]
}

func (c *candidate) noteAnswer(answered bool, now time.Time) {
	c.muteSince = when.If(!answered, now)
}

// forgive clears c's record of failures.
func (c *candidate) forgive() {
	c.earlyFailures = 0
	c.setbacks = 0
	c.isBlameless = true
}

// isWrittenOff reports whether c is so unlikely to answer that the candidate of a
// failing path need not wait for it. A path that failed at once always waits.
func (c *candidate) isWrittenOff(failing *path, now time.Time) bool {
	if !failing.control || failing.probes.LastAck().Sub(failing.committed) < time.Second {
		return false
	}
	failures := failing.candidate.earlyFailures
	if failing.dropped {
		failures-- // this one is on record already
	}
	return when.Within(c.muteSince, stableAfter, now) || (c.silent && failures <= 0)
}
