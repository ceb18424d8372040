package multiplexer

import "time"

// renewalRetry is the pause after a new flow that did not answer.
const renewalRetry = 5 * time.Second

// tryToRenew opens the flow that is to take over from the path in use.
func (s *selector) tryToRenew() {
	old := s.current
	old.renewAt = s.now.Add(s.dice.jitter(renewalRetry))
	s.upgrade.trial = &trial{purpose: toRenew, path: s.newPath(old.candidate, old.endpoint)}
}

// passRenewal is no move: what is known of the old flow holds for the new one.
func (s *selector) passRenewal() {
	old := s.current
	p := s.upgrade.trial.path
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
