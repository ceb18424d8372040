package multiplexer

import (
	"github.com/wgmux/wgmux/internal/session/bond"
	"github.com/wgmux/wgmux/internal/session/control"
)

// addMember adds p to the bond, or starts it afresh after its challenge has changed.
func (s *selector) addMember(p *path) {
	if old := p.member.Swap(nil); old != nil {
		old.Remove()
	} else {
		p.keepForGood()
		p.committed = s.now
		p.candidate.silent = false
		s.log.Info("path joined", "candidate", p.candidate.Name)
	}
	p.member.Store(s.bonding.bond.Add(bond.Link{
		Send: p.Send, Box: s.session.box,
		Header: control.Message{Session: s.session.id, Path: p.id, Challenge: p.challenge},
	}))
	p.downlink = false
	s.membersChanged()
}

func (s *selector) removeMember(p *path) {
	p.member.Swap(nil).Remove()
	c := p.candidate
	c.bondTries = 0
	c.bondAt = s.now.Add(s.dice.backoff(firstBondTry, lastBondTry, c.setbacks))
	s.log.Info("path left", "candidate", c.Name)
	s.membersChanged()
}

// membersChanged has the path in use repeat its join until the relay knows.
func (s *selector) membersChanged() {
	s.bonding.changedAt = s.session.lastSeq.Load()
	if s.current != nil {
		s.current.downlink = false
	}
}

func (s *selector) dialMember(c *candidate) {
	s.refresh(c)
	if len(c.endpoints) > 0 {
		s.chainIfCapped(s.newPath(c, c.endpointFor(c.bondTries)))
	}
	c.bondAt = s.now.Add(s.dice.backoff(firstBondTry, lastBondTry, c.bondTries+c.setbacks))
	c.bondTries++
	s.bonding.dialAt = s.now.Add(s.dice.jitter(s.stagger))
}
