package multiplexer

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/probe"
)

const (
	// dialCost is about what a TLS handshake takes, in bytes.
	dialCost = 8e3
	// escapeSetbacks put off the return to a path that was left as bad by a minute.
	escapeSetbacks = 3
)

func (s *selector) tryToEscape(c *candidate) {
	s.upgrade.queue = s.upgrade.queue[1:]
	if s.candidates.has(c) && s.allowance.mayBorrow() {
		s.startTrial(c, toEscape, s.upgrade.complaint.load())
	}
}

// tryToReturn has c carry what it was last found unable to. If nothing speaks against
// it, it carries 72 large packets each way, more than known filters let a flow have.
func (s *selector) tryToReturn(c *candidate) {
	why, foundBad := s.networks.present().findingOn(c, s.now)
	load := why.load()
	load.LargeJoins = !load.HasFillers() && !c.isBlameless
	s.upgrade.schedule(c, s.now)
	if foundBad && s.allowance.saving {
		return
	}
	if !load.HasFillers() || s.allowance.affords(load.Cost(s.current.probes.RoundTrip()), false) {
		s.startTrial(c, toReturn, load)
	}
}

func (s *selector) tryToExplain(c *candidate) {
	c.failedYoung = time.Time{}
	s.startTrial(c, toExplain, probe.Load{})
}

func (s *selector) startTrial(c *candidate, why purpose, load probe.Load) {
	if len(c.endpoints) == 0 {
		s.refresh(c)
		return
	}
	p := s.newPath(c, c.endpointFor(c.setbacks))
	isAhead := slices.Index(s.candidates.all, c) <= slices.Index(s.candidates.all, s.current.candidate)
	if s.current.isChain() && isAhead {
		s.chainIfCapped(p)
	}
	if s.current.isChain() || s.caps().has(c, s.now) {
		load.LargeJoins = !load.HasFillers()
	}
	s.upgrade.trial = &trial{purpose: why, path: p, load: load}
	s.spendOnTrial(dialCost)
}

// spendOnTrial lets the return to a preferred path use up the credit, but make no debt.
func (s *selector) spendOnTrial(bytes float64) {
	if t := s.upgrade.trial; t.purpose != toEscape && !t.load.HasFillers() {
		bytes = min(bytes, max(s.allowance.credit(), 0))
	}
	s.allowance.spend(bytes)
}

func (s *selector) startTests() {
	t := s.upgrade.trial
	if !t.path.measures || !s.current.measures { // an older relay only echoes joins
		t.load = probe.Load{LargeJoins: t.load.LargeJoins || t.load.HasFillers()}
	}
	s.startTest(t.path)
	// A heavier load goes on the new path first, since most trials end there.
	if t.purpose == toEscape && t.load.IsLight() {
		s.startTest(s.current)
	}
}

func (s *selector) startTest(p *path) {
	t := s.upgrade.trial
	t.path.expires = s.now.Add(linger)
	p.test = probe.NewTest(t.load, t.path.probes.RoundTrip(), s.now)
}

func (s *selector) judgeTrial() {
	t := s.upgrade.trial
	c := s.contest(t)
	t.path.candidate.quality = c.other.Quality
	v, reason := rank(c)
	s.log.Debug("trial judged", "candidate", c.other.name, "verdict", v, "its", c.other.Quality, "current", c.current.Quality)
	t.stages++
	if v == move && s.current.test != nil && c.current.Up.Loss() == 1 && !t.sawSilence {
		v = unsure // a full link may have dropped only its joins
		t.sawSilence = true
	}
	switch {
	case v == stay:
		s.failTrial()
	case t.purpose == toEscape && s.current.test == nil:
		// It beats what the path in use delivers, but that was offered less.
		s.startTest(t.path)
		s.startTest(s.current)
	case v == move:
		s.passTrial(reason, c.current.Quality)
	case t.stages < maxStages && s.allowance.mayBorrow():
		t.path.expires = s.now.Add(linger)
		t.path.test.Extend(s.now)
		s.current.test.Extend(s.now)
	default:
		s.failTrial()
	}
}

func (s *selector) contest(t *trial) contest {
	c := contest{current: s.current.contender(), other: t.path.contender(), complaint: s.upgrade.complaint}
	c.sameLoad = s.current.test != nil
	switch {
	case t.purpose == toReturn:
		c.preferred = true
		c.complaint, _ = s.networks.present().findingOn(t.path.candidate, s.now)
	case !t.load.HasFillers():
		c.complaint = complaint{} // so no rate was tested
	}
	return c
}

// contender has p's test's result, or without a test what its traffic has shown.
func (p *path) contender() contender {
	c := contender{name: p.candidate.Name, Quality: p.candidate.quality, isStream: p.endpoint.Protocol == firewall.TCP}
	if p.test != nil {
		c.Quality = p.test.Result(&p.probes)
	}
	return c
}

func (s *selector) passTrial(reason string, oldQuality probe.Quality) {
	t := s.upgrade.trial
	old := s.current
	here := s.networks.present()
	delete(here.findings, t.path.candidate.Name)
	if !t.path.isChain() {
		s.caps().forget(t.path.candidate)
	}
	if old.isChain() && !t.path.isChain() {
		reason = "its flows are not cut short"
	}
	if t.purpose == toEscape {
		why := s.upgrade.complaint
		why.loss = max(why.loss, oldQuality.Up.Loss(), oldQuality.Down.Loss())
		for _, c := range append(s.upgrade.noBetter, old.candidate) {
			here.noteFinding(c, why, s.now)
			c.setbacks += escapeSetbacks
		}
		here.noteBetter(s.now)
		s.allowance.noteEscape(s.now)
	}
	s.drain(old, t.path)
	s.commit(t.path, reason)
}

// drain leaves a path open for what is still on its way.
func (s *selector) drain(old, successor *path) {
	old.draining = true
	old.expires = s.now.Add(4 * max(old.probes.Timeout(), successor.probes.Timeout()))
}

func (s *selector) failTrial() {
	t := s.upgrade.trial
	c := t.path.candidate
	answered := t.path.probes.Acks() > 0
	c.noteAnswer(answered, s.now)
	if t.purpose == toReturn && s.current != nil && s.current.isChain() {
		s.suspectCap(t.path) // a preferred candidate may serve in a chain
	}
	switch {
	case t.purpose == toExplain && !answered:
		c.forgive()
		c.silent = true
		s.networks.present().deathsOf(t.path).retract(c)
		s.upgrade.schedule(c, s.now)
	case t.purpose == toReturn:
		s.failReturn(c, t.stages > 0)
	case t.purpose == toEscape && answered:
		// A new flow of the same candidate is worth its bytes only for want of others.
		s.upgrade.dropFromQueue(s.current)
		s.upgrade.noteNoBetter(c)
	}
	s.stopTrial()
	if !t.path.dropped && s.race == nil {
		s.drop(t.path)
	}
}

func (s *selector) failReturn(c *candidate, wasJudged bool) {
	if here := s.networks.present(); wasJudged {
		why, _ := here.findingOn(c, s.now)
		here.noteFinding(c, why, s.now)
	}
	c.setbacks++
	s.upgrade.schedule(c, s.now)
	s.refresh(c)
}

// stopTrial ends the tests, and leaves the path to others.
func (s *selector) stopTrial() {
	s.upgrade.trial = nil
	for _, p := range s.paths.all {
		if p.test != nil || (p == s.current && s.upgrade.queue != nil) {
			p.test = nil
			p.meter.Restart()
		}
	}
}
