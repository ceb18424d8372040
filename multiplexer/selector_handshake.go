package multiplexer

import (
	"bytes"
	"slices"

	"github.com/wgmux/wgmux/internal/session/when"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

// initiate takes an initiation from WireGuard.
func (s *selector) initiate(initiation []byte) {
	h := &s.handshake
	if !h.isForServer(initiation) {
		if !h.warned {
			h.warned = true
			s.log.Warn("WireGuard's handshake is not addressed to the server key; check that key")
		}
		if s.current != nil {
			return
		}
	}
	if h.initiation != nil && s.race != nil {
		s.race.reorderForRetry(s.paths.all, h)
	}
	p := s.current
	leads := s.currentMayLead()
	h.begin(initiation, !leads, s.now)
	if leads {
		s.sendOpening(p)
	}
	if s.race == nil {
		return
	}
	s.startRound()
	if leads && !p.control {
		s.race.wait(headStart, s.now)
	}
}

// currentMayLead reports whether the path in use gets an initiation first. One
// that may have gone deaf must not use it up.
func (s *selector) currentMayLead() bool {
	switch {
	case s.current == nil:
		return false
	case s.race == nil:
		return true
	case s.state == suspect:
		return false
	default:
		return s.current.control || when.Within(s.health.heard, twoWayLimit, s.now)
	}
}

// takeReply reports whether a response or cookie reply should go to WireGuard.
func (s *selector) takeReply(p *path, kind wire.Kind, packet []byte) bool {
	if !s.handshake.takeReply(p, kind, packet) {
		return false
	}
	if kind == wire.Cookie {
		p.keepOpen = true // a cookie holds for one source port
	}
	return true
}

// checkAccepted commits if data for the given index shows that WireGuard has
// accepted a response.
func (s *selector) checkAccepted(index uint32) {
	h := &s.handshake
	responses := h.responsesFrom(index)
	if responses == nil {
		return
	}
	wasReoffering := s.mustReoffer()
	h.complete(wire.Sender(h.initiation))

	earliest := responses[0]
	if slices.ContainsFunc(responses, func(r reply) bool { return !bytes.Equal(r.packet, earliest.packet) }) {
		s.log.Warn("different responses claim one index, so one is forged; trusting neither")
		if s.race != nil {
			s.race.demote(earliest.path.candidate)
			s.startRound()
		}
		return
	}
	responses = slices.DeleteFunc(responses, func(r reply) bool { return r.path.dropped })
	if len(responses) == 0 {
		return
	}
	winner := responses[0].path
	s.effects.confirm(winner)
	bothProbed := s.current != nil && s.current.control && winner.control
	switch {
	case slices.ContainsFunc(responses, func(r reply) bool { return r.path == s.current }):
		if s.race != nil {
			s.commit(s.current, s.reason)
		}
		s.health.noteAnswered() // a response stands in for the server's keepalive
	case bothProbed && !wasReoffering:
		// One lost response is no reason to move; the probes decide.
	default:
		s.failOver(winner)
	}
}

// takeServerInitiation reports whether the server's own initiation should go to WireGuard.
func (s *selector) takeServerInitiation(p *path, initiation []byte) bool {
	tooMany := p != s.current && p.serverInitiations >= maxReplies
	if tooMany || !s.handshake.clientMAC.Valid(initiation) {
		return false
	}
	p.serverInitiations++
	retried := s.handshake.takeServerInitiation(p, initiation, s.now)
	if retried && p == s.current {
		s.health.distrust(s.now.Add(retryWindow), false) // our response did not arrive
	}
	return true
}

// answerServer sends WireGuard's response or cookie reply.
func (s *selector) answerServer(kind wire.Kind, packet []byte) {
	p := s.handshake.answerPath(packet)
	if p != nil {
		p.carried = true
	} else {
		p = s.current
	}
	if kind == wire.Response {
		s.handshake.complete(wire.Sender(packet)) // the server's handshake has replaced ours
	}
	s.send(p, packet)
}
