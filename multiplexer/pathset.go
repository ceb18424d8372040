package multiplexer

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// maxTries bounds the open paths to one endpoint of one candidate.
	maxTries = 4
	// reuse is how long a try keeps its source port; WireGuard retries after 5 s.
	reuse = 4 * time.Second
)

// A pathSet knows which paths are open, or are to be opened.
type pathSet struct {
	all       []*path // the oldest first
	discarded uint64  // packets that found no path, or a full one that is now closed
}

func (s *pathSet) add(p *path) { s.all = append(s.all, p) }

func (s *pathSet) remove(p *path) {
	p.dropped = true
	s.all = slices.DeleteFunc(s.all, func(other *path) bool { return other == p })
	s.discarded += p.discarded()
}

// nextExpiry returns the end of the try that has waited longest for an answer.
func (s *pathSet) nextExpiry(now time.Time) (next decision) {
	for _, p := range slices.Backward(s.all) {
		next = first(now, next, decision{action: dropPath, path: p, at: p.expires})
	}
	return next
}

// surplusTry returns the try that must make room for another to that endpoint, if any.
func (s *pathSet) surplusTry(c *candidate, to firewall.Endpoint, v view) *path {
	tries := 0
	for _, p := range slices.Backward(s.all) {
		if p.leadsTo(c, to) && v.isTry(p) {
			tries++
		}
		if tries == maxTries {
			return p
		}
	}
	return nil
}

// reusableTry returns a recent try, or nil if it is time for a new source port.
func (s *pathSet) reusableTry(c *candidate, to firewall.Endpoint, chained bool, v view) *path {
	for _, p := range slices.Backward(s.all) {
		usable := v.isTry(p) && !p.stale && p.isChain() == chained
		if !p.leadsTo(c, to) || !usable {
			continue
		}
		lifetime := reuse
		if p.keepOpen {
			lifetime = linger
		}
		answering := p.probes.Acks() > 0 && p.probes.Misses() < acksToJoin
		if c.hops() && !answering && !when.Within(p.created, fairChance, v.now) {
			continue // another port may be open
		}
		if p.isStuckOpening(v.now) && p.dialMTU > smallestMTU {
			continue
		}
		if p.link == nil || answering || when.Within(p.created, lifetime, v.now) {
			return p
		}
	}
	return nil
}

// markStale keeps paths that were opened on another network from being reused.
func (s *pathSet) markStale(now time.Time) {
	for _, p := range s.all {
		// Setting a tunnel up changes routes too, while its first race runs.
		if !when.Within(p.created, time.Second, now) {
			p.stale = true
		}
	}
}

func (s *pathSet) endpoints() (endpoints []firewall.Endpoint) {
	for _, p := range s.all {
		endpoints = append(endpoints, p.endpoint)
	}
	return endpoints
}

func (s *pathSet) totalDiscarded() uint64 {
	total := s.discarded
	for _, p := range s.all {
		total += p.discarded()
	}
	return total
}
