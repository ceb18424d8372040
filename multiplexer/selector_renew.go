package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// renewalRetry is the pause after a new flow that did not answer.
	renewalRetry = 5 * time.Second
	// A cap that is neared this soon will at times be overrun, so a chain serves better.
	burstTime = 500 * time.Millisecond
)

// tryToRenew opens the flow that is to take over from the path in use.
func (s *selector) tryToRenew() {
	old := s.current
	old.renewAt = s.now.Add(s.dice.jitter(renewalRetry))
	s.upgrade.trial = &trial{purpose: toRenew, path: s.chainIfCapped(s.newPath(old.candidate, old.endpoint))}
}

// passRenewal is no move: what is known of the old flow holds for the new one.
func (s *selector) passRenewal() {
	old := s.current
	p := s.upgrade.trial.path
	if p.candidate != old.candidate { // see nextRescue
		s.candidates.recordFailure(old, s.now)
		s.drain(old, p)
		s.commit(p, old.candidate.Name+" kept stalling")
		return
	}
	s.log.Debug("renewed the flow", "candidate", p.candidate.Name, "endpoint", p.endpoint)
	s.stopTrial()
	s.drain(old, p)
	p.committed = old.committed
	if !old.size.IsSearching() {
		p.size = old.size
	}
	if p.endpoint != old.endpoint {
		s.effects.announce = p
	}
	s.use(p)
}

// noteWear takes a sign that p still works.
func (s *selector) noteWear(p *path) {
	p.odometer.note(p.sent.Count(), p.received.Count(), s.now.Sub(p.created))
	if p == s.current && !p.isChain() {
		s.networks.present().deathsOf(p).noteSurvivor(p.odometer.wear)
	}
}

// noteDeath takes the path that replaces a failed one. Unless that was answered at
// once, the whole network may have been out.
func (s *selector) noteDeath(successor *path) {
	dead := s.failing()
	if dead != nil && dead.control && !dead.isChain() && !dead.stale && successor.isPrompt {
		o := &dead.odometer
		o.note(o.sent, dead.received.Count(), o.age) // what came was sent in time
		s.networks.present().deathsOf(dead).add(dead.candidate, o.wear, s.now)
	}
}

func (s *selector) nextRenewal() decision {
	p := s.current
	if s.state != connected || p.nearsCap || !p.control || p.isChain() || p.isMember() {
		return decision{}
	}
	at := s.networks.present().deathsOf(p).renewAt(p, s.now)
	return decision{action: renewBeforeCap, at: when.If(!s.upgrade.isRenewing(), at)}
}

// renewBeforeCap cannot wait for a trial to end.
func (s *selector) renewBeforeCap() {
	p := s.current
	p.nearsCap = true
	s.networks.present().deathsOf(p).stretch = s.dice.Float64()
	if p.odometer.age < burstTime && p.odometer.wear[inPackets] < deepDepth {
		s.wantSounding(p, deepDepth)
	}
	s.abandonTrials()
	s.tryToRenew()
}

func (s *selector) abandonTrials() {
	if t := s.upgrade.trial; t != nil {
		s.stopTrial()
		s.dropAll(func(p *path) bool { return p == t.path })
	}
	s.upgrade.queue = nil
}
