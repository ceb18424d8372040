package multiplexer

import (
	"bytes"
	"slices"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/when"
)

// commit makes p the path in use, and stops the tries.
func (s *selector) commit(p *path, reason string) {
	if p != s.current {
		s.announce(p, reason)
		s.stopTrial()
		s.upgrade.queue = nil
	}
	s.candidates.noteWinner(p, s.paths.all, s.now)
	s.upgrade.scheduleAll(s.candidates.all, s.now)
	s.use(p)
}

// use sends the tunnel's data on p, and asks for the answers there.
func (s *selector) use(p *path) {
	p.keepForGood()
	p.renewAt = when.Any(p.renewAt, p.candidate.hopAt(s.dice, s.now))
	s.current = p
	s.health.reset()
	s.setState(connected)
	if s.bonding.enabled() && !p.isMember() {
		s.addMember(p)
	}
	s.effects.noteMTU(s.mtu())
	if p.control && !p.downlink {
		s.sendJoin(p, anySize) // ahead of the data that it asks the answers to
	}
}

func (s *selector) announce(p *path, reason string) {
	s.reason = reason
	s.commits++
	s.effects.announce = p
	p.downlink = false
	if !p.isMember() {
		p.committed = s.now
	}
	s.log.Info("connected", "candidate", p.candidate.Name, "endpoint", p.endpoint, "reason", reason)
}

// failOver commits to p, and holds that against the path that it replaces.
func (s *selector) failOver(p *path) {
	s.noteDeath(p)
	reason := "it answered first"
	if s.current != nil {
		reason = s.current.candidate.Name + " stopped answering"
		if s.health.isOnlyLossy(s.now) {
			reason = s.current.candidate.Name + " was losing packets"
		}
		s.candidates.recordFailure(s.current, s.now)
	} else if broken := s.candidates.broken; broken != nil {
		reason = broken.candidate.Name + " broke"
	}
	s.commit(p, reason)
}

// moveSession fails over while WireGuard's session runs. The newest unanswered
// packet goes again, so that a stalled flow need not wait for its own retransmission.
func (s *selector) moveSession(p *path) {
	held := s.health.held
	s.failOver(p)
	if len(held) > 0 {
		s.send(p, held)
	}
}

// newPath has the Multiplexer dial c, from a new source port.
func (s *selector) newPath(c *candidate, to firewall.Endpoint) *path {
	s.noteStuckStreams()
	if old := s.paths.surplusTry(c, to, s.view()); old != nil {
		s.drop(old)
	}
	p := s.makePath(c, to)
	s.paths.add(p)
	return p
}

func (s *selector) makePath(c *candidate, to firewall.Endpoint) *path {
	p := newPath(s.session.newPathID(), c, c.nextEndpoint(to, s.dice), s.pathMTU, s.now)
	p.dialMTU = s.dialMTU(c)
	p.control = s.session.reaches(c.Candidate)
	s.effects.pending = true
	return p
}

// opened takes the news that p's dial has succeeded.
func (s *selector) opened(p *path) {
	if !p.dropped && p != s.sounding.path {
		p.noteOpened(s.now)
		s.startSizing(p)
		s.sendOpening(p)
	}
}

// failed takes the news that p could not be opened, or has broken.
func (s *selector) failed(p *path, err error) {
	if p.dropped {
		return
	}
	if p == s.sounding.path {
		s.drop(p)
		return
	}
	p.candidate.err = err
	if p == s.current {
		s.log.Warn("path broke", "candidate", p.candidate.Name, "error", err)
		s.suspectCap(p)
		s.candidates.recordFailure(p, s.now)
		s.candidates.broken = p
	} else {
		s.log.Debug("try failed", "candidate", p.candidate.Name, "error", err)
	}
	s.drop(p)
	if s.race != nil {
		s.race.skipGap()
	}
}

func (s *selector) drop(p *path) {
	s.noteStuckStreams()
	s.paths.remove(p)
	s.effects.close = append(s.effects.close, p)
	s.effects.pending = true
	if p == s.current {
		s.current = nil
		s.setState(racing)
	}
	if p.isMember() {
		s.removeMember(p)
	}
}

// dropAll drops the paths that match, the newest first.
func (s *selector) dropAll(matches func(*path) bool) {
	for _, p := range slices.Backward(slices.Clone(s.paths.all)) {
		if matches(p) {
			s.drop(p)
		}
	}
}

// shutDown drops every path.
func (s *selector) shutDown() {
	s.current = nil
	s.stopTrial()
	s.stopSounding()
	s.setState(idle)
	s.dropAll(func(*path) bool { return true })
}

// allowed returns what the firewall must let through.
func (s *selector) allowed() []firewall.Endpoint {
	set := s.paths.endpoints()
	if p := s.sounding.path; p != nil {
		set = append(set, p.endpoint)
	}
	if s.race != nil {
		set = append(set, s.candidates.endpoints()...)
	}
	slices.SortFunc(set, compareEndpoints)
	return slices.Compact(set)
}

// send sends a copy of one packet, since a transport may overwrite it.
func (s *selector) send(p *path, packet []byte) { s.sendBatch(p, [][]byte{bytes.Clone(packet)}) }

func (s *selector) sendBatch(p *path, packets [][]byte) {
	if p == nil || p.link == nil || p.dropped {
		s.paths.discarded += uint64(len(packets))
		return
	}
	p.tried = true
	if err := p.Send(packets); err != nil {
		s.failed(p, err)
	}
}
