package multiplexer

import "github.com/wgmux/wgmux/internal/session/control"

func (s *selector) startUpgrade(c *candidate) {
	if len(c.endpoints) == 0 {
		s.refresh(c)
		s.upgrade.schedule(c, s.now)
		return
	}
	s.upgrade.path = s.newPath(c, c.endpointFor(c.setbacks))
}

func (s *selector) probeUpgrade(p *path) {
	s.sendJoin(p, control.MaxSize/2+s.dice.IntN(control.MaxSize/2))
}

// finishUpgrade commits to p, but leaves the old path open for what is still on its way.
func (s *selector) finishUpgrade(p *path) {
	old := s.current
	old.draining = true
	old.expires = s.now.Add(4 * max(old.probes.Timeout(), p.probes.Timeout()))
	s.commit(p)
}

func (s *selector) abandonUpgrade(p *path) {
	p.candidate.setbacks++
	s.upgrade.schedule(p.candidate, s.now)
	s.upgrade.stop()
	s.refresh(p.candidate)
	if !p.dropped {
		s.drop(p)
	}
}
