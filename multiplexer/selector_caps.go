package multiplexer

import (
	"slices"

	"github.com/wgmux/wgmux/internal/session/chain"
	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
)

// cutLoss is the share that a chain must lose, for its legs to seem cut.
const cutLoss = 0.2

func (s *selector) caps() *smallCaps { return &s.networks.present().smallCaps }

// chainIfCapped makes a new path a chain, if its candidate needs one here.
func (s *selector) chainIfCapped(p *path) *path {
	p.cap = s.caps().of(p.candidate, s.now).Cap
	return p
}

func (s *selector) learnCap(c *candidate, found smallCap) {
	isNews := !s.caps().has(c, s.now)
	s.caps().learn(c, found, s.dice, s.now)
	if !isNews {
		return
	}
	s.log.Info("this network cuts flows short; chaining them", "candidate", c.Name, "packets", found.Packets, "bytes", found.provenBytes)
	// The race that c's own death began may yet find a candidate that is not capped.
	if failing := s.failing(); s.race != nil && s.race.favoured == nil && failing != nil && failing.candidate != c {
		s.stopRace() // and so start afresh
	}
}

// followCap replaces c's path, if that is in use and does not suit c's cap.
func (s *selector) followCap(c *candidate) {
	isUnsuited := func(p *path) bool { return p.candidate == c && p.cap != s.caps().of(c, s.now).Cap }
	if s.bonding.enabled() { // which renews no flow, but fills a gap
		s.dropAll(isUnsuited)
	} else if s.current != nil && isUnsuited(s.current) {
		s.current.renewAt = s.now
	}
}

// checkChain looks for a cap that is smaller than p's.
func (s *selector) checkChain(p *path, q probe.Quality) {
	isCut := func(f probe.Flow) bool { return f.Sent >= probe.EnoughPackets && f.Loss() >= cutLoss }
	if !isCut(q.Up) && !isCut(q.Down) {
		return
	}
	if p.cap.Bytes == chain.Unlimited {
		s.caps().distrust(p.candidate, s.now)
		s.followCap(p.candidate)
	} else {
		p.candidate.soundingsLeft = 1
	}
}

// favourite returns the candidate whose chain a race should start with, if yet
// another flow seems to have been cut.
func (s *selector) favourite() *candidate {
	failing := s.failing()
	if failing == nil || failing.isChain() || failing.soundingDepth() == 0 {
		return nil
	}
	for _, c := range s.candidates.all {
		if s.caps().has(c, s.now) {
			return c
		}
	}
	return nil
}

// wantsChain reports whether a race's turn is for a chain. A relay that has restarted
// answers no leg until data has reached it, so a silent chain takes turns with a flow.
func (s *selector) wantsChain(t turn) bool {
	isSilent := func(p *path) bool {
		return p.candidate == t.candidate && p.isChain() && p.probes.Acks() == 0 && !when.Within(p.created, fairChance, s.now)
	}
	flowsTurn := s.race.round%2 == 1 && slices.ContainsFunc(s.paths.all, isSilent)
	return s.caps().has(t.candidate, s.now) && !flowsTurn
}

// nextRescue leaves a path of several sockets for a chain. Under a cap it does not
// die, as a single flow would, but stalls again and again.
func (s *selector) nextRescue() decision {
	p := s.current
	if s.state != connected || p.sockets <= 1 || p.isChain() || p.isMember() || p.suspected.IsZero() || s.upgrade.isRenewing() {
		return decision{}
	}
	for _, c := range s.candidates.all {
		if c.Protocol == p.candidate.Protocol && s.caps().has(c, s.now) && len(c.endpoints) > 0 {
			return decision{action: tryToRescue, candidate: c, at: when.AtOnce()}
		}
	}
	return decision{}
}

func (s *selector) tryToRescue(c *candidate) {
	s.current.suspected = when.Never()
	s.abandonTrials()
	s.upgrade.trial = &trial{purpose: toRenew, path: s.chainIfCapped(s.newPath(c, c.endpointFor(0)))}
}
