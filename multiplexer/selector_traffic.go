package multiplexer

import (
	"bytes"
	"slices"

	"github.com/wgmux/wgmux/internal/wg/wire"
)

// outbound takes a batch from WireGuard.
func (s *selector) outbound(packets [][]byte) {
	for len(packets) > 0 {
		packet := packets[0]
		taken := 1
		switch kind := wire.Classify(packet); kind {
		case wire.Initiation:
			s.noteOutbound()
			s.initiate(packet)
		case wire.Response, wire.Cookie:
			s.noteOutbound()
			s.answerServer(kind, packet)
		case wire.Data:
			for taken < len(packets) && wire.AllData(packets[taken:taken+1], wire.Receiver(packet)) {
				taken++
			}
			s.noteOutbound()
			s.checkAccepted(wire.Receiver(packet))
			s.health.noteSent(packets[taken-1], s.current, s.now)
			s.sendData(packets[:taken])
		}
		packets = packets[taken:]
	}
}

func (s *selector) noteOutbound() {
	if !s.health.isBusy(s.now) {
		s.resetBackoff()
	}
	s.health.lastOut = s.now
}

// sendData sends on the path in use, or on one that a race has lent the data to.
func (s *selector) sendData(packets [][]byte) {
	p := s.current
	if s.race != nil && s.race.loan.takes(s.health.isOnlyLossy(s.now)) {
		p = s.race.loan.get()
		s.race.loan.batches++
		if s.current != nil && shareSocket(s.current, p) {
			s.sendOrSpread(s.current, cloneBatch(packets))
		}
	}
	if p != nil {
		s.countOversize(p, packets)
	}
	s.sendOrSpread(p, packets)
}

// shareSocket reports whether two paths lead to one socket at one relay, so that
// a copy on one cannot swallow the answer to the other.
func shareSocket(a, b *path) bool {
	return a.control && b.control && a.endpoint.Addr.Addr() == b.endpoint.Addr.Addr()
}

func cloneBatch(packets [][]byte) [][]byte {
	copies := make([][]byte, len(packets))
	for i := range packets {
		copies[i] = bytes.Clone(packets[i])
	}
	return copies
}

func (s *selector) sendOrSpread(p *path, packets [][]byte) {
	if p != nil && p.isMember() {
		if spread := s.bonding.bond.Send(packets); spread {
			return
		}
	}
	s.sendBatch(p, packets)
}

func (s *selector) countOversize(p *path, packets [][]byte) {
	for _, packet := range packets {
		if len(packet) <= p.maxPacket {
			continue
		}
		s.oversize++
		if s.oversize == 1 {
			s.log.Warn("a packet is too large for the path, and will be split or lost; lower the WireGuard interface's MTU",
				"candidate", p.candidate.Name, "size", len(packet)-wire.KeepaliveSize, "mtu", s.candidates.mtu(s.pathMTU))
		}
	}
}

// inbound takes a batch from p, and returns what WireGuard should get, in the
// same slice. It also reports whether that held a sign of life.
func (s *selector) inbound(p *path, packets [][]byte) (kept [][]byte, alive bool) {
	kept = packets[:0]
	if p == s.sounding.path {
		s.takeSounding(packets)
		return kept, false
	}
	for _, packet := range packets {
		if p.dropped {
			break
		}
		p.received.Add([][]byte{packet})
		keep := false
		switch kind := wire.Classify(packet); kind {
		case wire.Control:
			packet = s.takeControl(p, packet)
			keep = packet != nil && s.takeReply(p, wire.Response, packet)
		case wire.Response, wire.Cookie:
			keep = s.takeReply(p, kind, packet)
		case wire.Initiation:
			keep = s.takeServerInitiation(p, packet)
		case wire.Data:
			var ours bool
			keep, ours = s.judgeIndex(wire.Receiver(packet))
			if ours {
				alive = true
				p.gaps.Add([][]byte{packet})
				s.noteHeard(p, packet)
			}
		}
		if keep {
			kept = append(kept, packet)
		}
	}
	return kept, alive
}

// judgeIndex reports whether inbound data with this index should go to WireGuard,
// and whether it is for WireGuard's session, as far as is known.
func (s *selector) judgeIndex(index uint32) (keep, ours bool) {
	known := s.handshake.indices
	if slices.Contains(known, index) {
		return true, true
	}
	isEcho := index == s.health.outIndex
	return !isEcho, !isEcho && len(known) == 0
}

// noteHeard takes data as an answer, unless the path has probes. Then only they
// count, since data is not authenticated.
func (s *selector) noteHeard(p *path, data []byte) {
	if s.view().isTry(p) {
		if p.control || !p.carried || s.state.trusted() {
			return
		}
		s.failOver(p)
	}
	p.inIndex.Store(wire.Receiver(data))
	s.noteWear(p)
	s.health.noteHeard(data, s.now)
	if s.state != suspect || (!p.control && !s.health.isDistrusted(s.now)) {
		s.health.noteAnswered()
		s.trustAgain()
	}
}
