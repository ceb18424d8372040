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

// fairChance is how long a try must have had, for its silence to mean anything.
const fairChance = time.Second

// A candidateSet keeps the candidates, and the record of how their paths ended.
type candidateSet struct {
	all             []*candidate // in order of preference
	broken          *path        // the one in use that broke, until another is chosen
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
		c.failedYoung = now
		c.isBlameless = false
	} else {
		c.forgive()
	}
}

// noteWinner records who had answered when one of the paths was chosen.
func (s *candidateSet) noteWinner(winner *path, paths []*path, now time.Time) {
	for _, p := range paths {
		answered := p.probes.Acks() > 0 || p == winner
		hadAsLong := !p.created.After(winner.created)
		p.candidate.silent = !answered && (p.tried || hadAsLong)
		if answered || now.Sub(p.created) >= fairChance {
			p.candidate.noteAnswer(answered, now)
		}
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
		c.soundAt = time.Time{}
		c.muteSince = time.Time{}
	}
}

// raceOrder sorts by record, and then by preference. The candidate that is being
// replaced, if any, comes last, but for those from which no answer is to be expected.
func (s *candidateSet) raceOrder(failing *path, here *network, now time.Time) []*candidate {
	demerits := func(c *candidate) int {
		switch {
		case failing == nil:
		case c == failing.candidate:
			return math.MaxInt - 1
		case c.isWrittenOff(failing, now):
			return math.MaxInt
		}
		n := 2 * c.earlyFailures
		if _, foundBad := here.findingOn(c, now); foundBad {
			n += 2
		}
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
		if !c.hops() { // or else only the port of each path is allowed
			endpoints = append(endpoints, c.endpoints...)
		}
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
