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

	err     error // why the last try failed
	silent  bool  // tried in the last race, and did not answer
	strikes int   // paths in a row that died young

	setbacks   int // strikes and failed auditions
	auditionAt time.Time

	recruits  int // tries since it was last in the bond
	recruitAt time.Time
}

// A progress is the state of work that the Multiplexer does for the machine.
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

// setCandidates keeps the record and the paths of those that stay.
func (m *machine) setCandidates(next []*candidate) {
	for i, c := range next {
		for _, old := range m.candidates {
			if old.Name == c.Name && old.Address == c.Address && old.Protocol == c.Protocol && old.Device == c.Device {
				old.Candidate, next[i] = c.Candidate, old
			}
		}
	}
	before := m.candidates
	m.candidates = next
	m.dropPaths(func(p *path) bool { return !slices.Contains(next, p.candidate) })
	if r := m.race; r != nil {
		r.order = m.rank()
		r.queue = slices.DeleteFunc(r.queue, func(t turn) bool { return !slices.Contains(next, t.candidate) })
		for _, c := range next {
			if !slices.Contains(before, c) {
				m.refresh(c)
				r.enqueue(c, c.endpoints)
			}
		}
	}
	m.scheduleAuditions()
	m.changed = true
}

// refresh asks for c's name to be looked up.
func (m *machine) refresh(c *candidate) {
	if c.host != "" && c.lookup == unwanted && !m.within(c.lookedUp, lookupInterval) {
		c.lookup, m.changed = wanted, true
	}
}

// resolved takes the result of a look-up. New addresses get the next turns.
func (m *machine) resolved(c *candidate, addrs []netip.Addr, err error) {
	c.lookup, c.lookedUp = unwanted, m.now
	if err != nil {
		c.err = err
		return
	}
	known := c.endpoints
	c.setAddrs(addrs)
	m.changed = true
	if r := m.race; r != nil && slices.Contains(m.candidates, c) {
		fresh := slices.DeleteFunc(slices.Clone(c.endpoints), func(e firewall.Endpoint) bool { return slices.Contains(known, e) })
		r.enqueue(c, fresh)
	}
}
