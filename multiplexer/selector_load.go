package multiplexer

import (
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/probe"
)

// nextInTests paces the load of the paths that are being tested.
func (s *selector) nextInTests() (next decision) {
	for _, p := range s.paths.all {
		if p.test != nil {
			next = first(s.now, next,
				decision{action: sendTestJoin, path: p, at: p.test.JoinAt(&p.probes)},
				decision{action: sendFillers, path: p, at: p.test.FillAt(&p.probes)})
		}
	}
	return next
}

func (s *selector) sendTestJoin(p *path) {
	size := control.MinJoin + s.dice.IntN(64)
	if p.test.LargeJoins {
		size = control.MaxSize/2 + s.dice.IntN(control.MaxSize/2)
	}
	p.test.NoteJoin(s.now)
	s.spendOnTrial(float64(2 * size))
	s.sendJoin(p, size)
}

func (s *selector) sendFillers(p *path) {
	up, down := p.test.Fill(s.now)
	s.spendOnTrial(float64((up + down) * probe.FillerSize))
	size := control.MaxSize - s.dice.IntN(2*(control.MaxSize-probe.FillerSize))
	var batch [][]byte
	for ; down > 0; down -= control.MaxFillers {
		pull := s.session.newMessage(control.Pull, p.id)
		pull.Challenge = p.challenge
		pull.Fillers = uint8(min(down, control.MaxFillers))
		pull.FillerSize = uint16(size)
		batch = append(batch, s.session.box.Seal(pull, 96+s.dice.IntN(32)))
	}
	for range up {
		// Nothing acts on a filler, so it needs no number.
		batch = append(batch, s.session.box.Seal(control.Message{Kind: control.Filler, Session: s.session.id, Path: p.id}, size))
	}
	if batch != nil {
		s.sendBatch(p, batch)
	}
}
