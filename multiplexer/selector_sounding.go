package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/when"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

const (
	// A candidate's soundings come ever more rarely.
	firstSounding = 500 * time.Millisecond
	lastSounding  = 10 * time.Minute
	// soundingTries is how many may be unclear, for one cause.
	soundingTries = 3
)

// suspectCap takes a path that has fallen silent, or broken.
func (s *selector) suspectCap(p *path) {
	p.suspected = s.now
	s.wantSounding(p, p.soundingDepth())
}

func (s *selector) wantSounding(p *path, depth int) {
	c := p.candidate
	switch {
	case !p.chains:
	case p.isChain():
		c.soundingsLeft = soundingTries
	case s.caps().has(c, s.now) || p.sockets > 1:
	case depth == usualDepth || (depth == deepDepth && !s.upgrade.metered):
		c.soundingsLeft = soundingTries
		c.soundingDepth = max(depth, c.soundingDepth)
	}
}

// callOffSounding takes the news that c's path was not cut after all.
func (s *selector) callOffSounding(c *candidate) {
	c.soundingsLeft = 0
	if p := s.sounding.path; p != nil && p.candidate == c && !s.current.isChain() {
		s.stopSounding()
	}
}

func (s *selector) nextInSounding() (next decision) {
	if s.sounding.path != nil {
		return s.sounding.next(s.now)
	}
	if !s.health.isBusy(s.now) {
		return next
	}
	for _, c := range s.candidates.all {
		wanted := c.soundingsLeft > 0 && len(c.endpoints) > 0
		next = first(s.now, next, decision{action: startSounding, candidate: c, at: when.If(wanted, when.Latest(c.soundAt, s.now))})
	}
	return first(s.now, next, s.nextRecheck())
}

// nextRecheck sounds a known cap again, while that keeps a candidate on a chain or out of a bond.
func (s *selector) nextRecheck() (next decision) {
	if s.current == nil || !when.Within(s.health.lastActive(), confirmAfter, s.now) {
		return next
	}
	for _, c := range s.candidates.all {
		isChained := c == s.current.candidate && s.current.isChain()
		if isChained || (c.handicap == needsChain && c.Priority <= s.current.candidate.Priority && len(c.endpoints) > 0) {
			at := when.Latest(s.caps().of(c, s.now).recheckAt, c.soundAt)
			next = first(s.now, next, decision{action: startSounding, candidate: c, at: when.Latest(at, s.now)})
		}
	}
	return next
}

func (s *selector) startSounding(c *candidate) {
	if !when.Within(c.soundAt, lastSounding, s.now) {
		c.soundings = 0
	}
	c.soundAt = s.now.Add(s.dice.backoff(firstSounding, lastSounding, 2*c.soundings))
	c.soundings++
	c.soundingsLeft = max(c.soundingsLeft-1, 0)
	s.caps().putOffRecheck(c, s.dice, s.now)
	s.sounding.limit = max(c.soundingDepth, usualDepth)
	if p := s.current; p != nil && p.candidate == c {
		s.sounding.begin(s.makePath(c, p.endpoint))
	} else {
		s.sounding.begin(s.makePath(c, c.endpointFor(c.soundings-1)))
	}
}

// sendSounding sends a join that asks for nothing but its ack.
func (s *selector) sendSounding() {
	p := s.sounding.path
	join := s.session.newJoin(p.id)
	s.sendNoted(p, join, s.sounding.takeJoin(s.dice))
}

func (s *selector) takeSounding(packets [][]byte) {
	p := s.sounding.path
	for _, packet := range packets {
		if wire.Classify(packet) != wire.Control {
			continue
		}
		ack, ok := s.session.open(packet, p.id)
		if ok && ack.Kind == control.Ack && p.probes.IsNews(ack.Acked) {
			s.sounding.noteAck(ack, len(packet), s.now)
		}
	}
}

func (s *selector) judgeSounding() {
	p := s.sounding.path
	c := p.candidate
	result := s.sounding.judge()
	s.log.Debug("sounded a flow", "candidate", c.Name, "acks", p.probes.Acks(), "lost", s.sounding.lost)
	switch result {
	case unfinished:
		s.closeSounding()
		s.sounding.begin(s.makePath(c, p.endpoint))
		return
	case isCapped:
		s.learnCap(c, s.sounding.found())
	case uncapped:
		s.caps().forget(c)
		c.soundingDepth = 0
	case pointless, unclear:
	}
	c.passedSounding = result == uncapped
	if result != unclear {
		c.soundingsLeft = 0
	}
	s.stopSounding()
	s.followCap(c)
}

func (s *selector) closeSounding() {
	if p := s.sounding.path; p != nil && !p.dropped {
		s.drop(p)
	}
}

func (s *selector) stopSounding() {
	s.closeSounding()
	s.sounding = sounding{}
}
