package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/when"
)

// anySize has sendJoin pad at random.
const anySize = 0

func (s *selector) nextProbe() (next decision) {
	for _, p := range s.paths.all {
		if p.control && p.link != nil {
			next = first(s.now, next, decision{action: sendProbe, path: p, at: s.probeAt(p)})
		}
	}
	return next
}

func (s *selector) probeAt(p *path) time.Time {
	switch {
	case p == s.current:
		return s.health.probeAt(p, s.handshake.sent, s.now)
	case p.isMember():
		return s.health.routineProbeAt(p, s.now)
	default: // an upgrade paces its own path, and so does a bond
		return when.If(s.state == suspect && s.race != nil, tryProbeAt(p))
	}
}

func (s *selector) sendProbe(p *path) {
	if s.state == suspect && s.current.control && s.view().isTry(p) {
		s.sendJoin(s.current, anySize) // first, for the last place in a queue; see acksToJoin
	}
	s.sendJoin(p, anySize)
}

// sendJoin sends a join, padded to size. On a path that carries the tunnel it
// echoes the relay's challenge, and so asks for the downlink.
func (s *selector) sendJoin(p *path, size int) {
	join := s.session.newJoin(p.id)
	if !s.view().isTry(p) {
		join.Challenge = p.challenge
		join.Members = memberIDs(s.view())
	}
	if p == s.current {
		s.health.unconfirmed = time.Time{}
	}
	if s.handshake.initiation != nil && (p == s.current || s.race != nil) {
		join.Handshake = s.handshake.initiation
		s.handshake.noteSentOn(p)
	}
	p.probes.NoteJoin(join.Seq, s.now, s.dice.Float64())
	if size == anySize {
		size = 112 + len(join.Handshake) + s.dice.IntN(192)
	}
	s.sendControl(p, join, size)
}

func (s *selector) sendControl(p *path, message control.Message, size int) {
	s.sendBatch(p, [][]byte{s.session.box.Seal(message, size)})
}

// takeControl returns WireGuard's response, if the message carries one.
func (s *selector) takeControl(p *path, packet []byte) (response []byte) {
	message, ok := s.session.open(packet, p.id)
	switch {
	case !ok || !p.control:
		return nil
	case message.Kind == control.Report && p.isMember():
		p.member.Load().TakeReport(message)
	case message.Kind == control.Chunk:
		s.takeChunk(message)
	case message.Kind == control.Ack && p.probes.IsNews(message.Acked):
		s.takeAck(p, message)
	}
	return message.Handshake // a join that waited for one is acknowledged twice
}

func (s *selector) takeAck(p *path, ack control.Message) {
	p.probes.NoteAck(ack.Acked, s.now)
	p.candidate.err = nil
	challenged := ack.Challenge != p.challenge
	p.challenge = ack.Challenge
	p.downlink = ack.Downlink
	if challenged && p.isMember() {
		s.addMember(p)
	}
	if p == s.current {
		p.downlink = p.downlink && s.bonding.isKnownAt(ack.Acked)
		s.effects.noteCatalogue(ack.Digest)
		s.trustAgain()
	}
	if challenged && !p.downlink && !s.view().isTry(p) {
		s.sendJoin(p, anySize) // a NAT has moved us, or the relay has restarted
	}
}
