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
	"github.com/wgmux/wgmux/transport"
)

// lookupInterval is the least time between two look-ups of one name.
const lookupInterval = 2 * time.Second

// A candidate is a transport.Candidate and its record.
type candidate struct {
	transport.Candidate
	host      string // a name to look up, or empty for an IP address
	port      uint16
	endpoints []firewall.Endpoint
	lookup    progress
	lookedUp  time.Time

	err           error // why the last try failed
	silent        bool  // tried in the last race, and did not answer
	earlyFailures int   // paths in a row that died young
	setbacks      int   // early failures and failed upgrades

	upgradeAt time.Time // when it may next be tested for a move by choice

	bondTries int // since it was last in the bond
	bondAt    time.Time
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
		c.endpoints = append(c.endpoints, firewall.Endpoint{Addr: netip.AddrPortFrom(addr.Unmap(), c.port), Protocol: c.Protocol})
	}
}

func compareEndpoints(a, b firewall.Endpoint) int {
	return cmp.Or(a.Addr.Compare(b.Addr), cmp.Compare(a.Protocol, b.Protocol))
}

// sameRemote reports whether c's paths and record hold for other too.
func (c *candidate) sameRemote(other *candidate) bool {
	sameSocket := c.Address == other.Address && c.Protocol == other.Protocol && c.Device == other.Device
	return c.Name == other.Name && sameSocket
}

// endpointFor returns one of c's endpoints, and another for the next attempt.
func (c *candidate) endpointFor(attempt int) firewall.Endpoint {
	return c.endpoints[attempt%len(c.endpoints)]
}
