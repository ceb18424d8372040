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

// newJoin returns a join for p. On a path that carries the tunnel it echoes the
// relay's challenge, and so asks for the downlink.
func (s *selector) newJoin(p *path) control.Message {
	join := s.session.newJoin(p.id)
	join.MaxPacket = uint16(p.size.Limit())
	if !s.view().isTry(p) {
		join.Challenge = p.challenge
		join.Members = memberIDs(s.view())
	}
	return join
}

// sendJoin sends a join as a probe, padded to size.
func (s *selector) sendJoin(p *path, size int) {
	join := s.newJoin(p)
	if p == s.current {
		s.health.unconfirmed = time.Time{}
	}
	if s.handshake.initiation != nil && (p == s.current || s.race != nil) {
		join.Handshake = s.handshake.initiation
		s.handshake.noteSentOn(p)
	}
	if size == anySize {
		size = control.MinJoin - 15 + len(join.Handshake) + s.dice.IntN(128)
	}
	s.sendNoted(p, join, size)
}

// sendNoted sends a join, and notes it in p's log.
func (s *selector) sendNoted(p *path, join control.Message, size int) {
	packet := s.session.box.Seal(join, size)
	sent := p.sent.Count()
	sent.Packets++
	sent.Bytes += uint32(len(packet))
	p.probes.NoteJoin(join.Seq, sent, s.now, s.dice.Float64())
	p.checksLeft = max(p.checksLeft-1, 0)
	s.sendBatch(p, [][]byte{packet})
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
	case message.Kind == control.Notice && message.Seq > p.noticed:
		p.noticed = message.Seq
		s.sendJoin(p, anySize)
	case message.Kind == control.Chunk:
		s.takeChunk(message)
	case message.Kind == control.Ack && len(packet) > control.MaxSize:
		s.takeSizeProbe(p, message.Acked, len(packet))
	case message.Kind == control.Ack && p.probes.IsNews(message.Acked):
		s.takeAck(p, message)
	}
	return message.Handshake // a join that waited for one is acknowledged twice
}

func (s *selector) takeAck(p *path, ack control.Message) {
	join, known := p.probes.NoteAck(ack.Acked, s.now)
	p.isPrompt = p.isPrompt && (p.probes.Acks() > 1 || join.Sent.Packets == 1)
	s.noteWear(p)
	if !s.upgrade.isExplaining(p) { // or status would lose why it has just broken
		p.candidate.err = nil
	}
	s.effects.confirm(p)
	s.takeCapabilities(p, ack)
	challenged := ack.Challenge != p.challenge
	if challenged {
		p.meter.Restart() // the relay counts afresh
		p.noticed = 0
	}
	if known {
		s.measure(p, join, ack)
	}
	p.challenge = ack.Challenge
	p.downlink = ack.Downlink
	if challenged && p.isMember() {
		s.addMember(p)
	}
	if p == s.current {
		p.downlink = p.downlink && s.bonding.isKnownAt(ack.Acked)
		s.session.anchor = ack.Anchor
		s.effects.noteCatalogue(ack.Digest)
		s.trustAgain()
	}
	if challenged && !p.downlink && !s.view().isTry(p) {
		s.sendJoin(p, anySize) // a NAT has moved us, or the relay has restarted
	}
}

func (s *selector) takeCapabilities(p *path, ack control.Message) {
	p.chains = ack.Chains()
	p.measures = ack.Measures()
	if p.measures {
		p.splitAbove.Store(int32(p.size.Limit()))
	} else {
		p.splitAbove.Store(0)
	}
}
