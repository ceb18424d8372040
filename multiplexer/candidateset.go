package multiplexer

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/when"
)

// stableAfter is how long a path must last for its candidate to be trusted. It
// exceeds the period of filters that cut and restore a flow by turns.
const stableAfter = 2 * time.Minute

// A candidateSet keeps the candidates, and the record of how their paths ended.
type candidateSet struct {
	all             []*candidate // in order of preference
	broken          *candidate   // whose path broke, until another is chosen
	instantFailures int          // paths in a row that failed as soon as they were chosen
}

// replace keeps the record of the candidates that stay, and returns the new ones.
func (s *candidateSet) replace(next []*candidate) (added []*candidate) {
	for i, c := range next {
		old := slices.IndexFunc(s.all, c.sameRemote)
		if old < 0 {
			added = append(added, c)
			continue
		}
		next[i] = s.all[old]
		next[i].Candidate = c.Candidate
	}
	s.all = next
	return added
}

func (s *candidateSet) has(c *candidate) bool { return slices.Contains(s.all, c) }

// recordFailure takes the end of a path that has carried the tunnel.
func (s *candidateSet) recordFailure(p *path, now time.Time) {
	if when.Within(p.committed, grace, now) {
		s.instantFailures++
	} else {
		s.instantFailures = 0
	}
	c := p.candidate
	if p.isYoung(now) {
		c.earlyFailures++
		c.setbacks++
	} else {
		c.earlyFailures = 0
		c.setbacks = 0
	}
}

// noteWinner records who had answered when one of the paths was chosen.
func (s *candidateSet) noteWinner(winner *path, paths []*path) {
	for _, p := range paths {
		p.candidate.silent = p.tried && p.probes.Acks() == 0
	}
	winner.candidate.silent = false
	winner.candidate.err = nil
	s.broken = nil
}

// forgetWaits lets every name be looked up, and every candidate join a bond, at once.
func (s *candidateSet) forgetWaits() {
	for _, c := range s.all {
		c.lookedUp = time.Time{}
		c.bondAt = time.Time{}
		c.bondTries = 0
	}
}

// raceOrder sorts by record, and then by preference. The candidate that is being
// replaced comes last.
func (s *candidateSet) raceOrder(current *path) []*candidate {
	demerits := func(c *candidate) int {
		if c == s.broken || (current != nil && c == current.candidate) {
			return math.MaxInt
		}
		n := 2 * c.earlyFailures
		if c.silent || c.err != nil {
			n++
		}
		return n
	}
	return slices.SortedStableFunc(slices.Values(s.all), func(a, b *candidate) int {
		return cmp.Compare(demerits(a), demerits(b))
	})
}

func (s *candidateSet) endpoints() (endpoints []firewall.Endpoint) {
	for _, c := range s.all {
		endpoints = append(endpoints, c.endpoints...)
	}
	return endpoints
}

// mtu returns the largest for the WireGuard interface that suits every candidate.
func (s *candidateSet) mtu(pathMTU int) int {
	mtu := math.MaxInt
	for _, c := range s.all {
		mtu = min(mtu, c.MTU(pathMTU))
	}
	return mtu
}
