package multiplexer

import (
	"bytes"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
)

const (
	// initiationLife is well past WireGuard's retry, so it has given up.
	initiationLife = 15 * time.Second
	// maxReplies bounds the responses and cookie replies that one candidate
	// brings for one initiation, and the initiations that a tried path brings.
	maxReplies = 4
)

// A handshake follows the newest initiation, the only one that WireGuard will
// take a response to.
type handshake struct {
	initiation []byte    // nil unless one is unanswered
	sent       time.Time // likewise
	retries    int       // unanswered initiations before this one
	raced      bool      // it did not take the current path first
	replies    []reply

	// The server's newest initiation, whose answer must take the same path.
	prompt      *path
	promptIndex uint32
	prompted    time.Time

	indices wire.Indices // at which WireGuard now receives; empty if unknown
	warned  bool
}

type reply struct {
	path   *path
	packet []byte
}

// initiate takes an initiation from WireGuard.
func (m *machine) initiate(initiation []byte) {
	h := &m.handshake
	if m.serverMAC != nil && !m.serverMAC.Valid(initiation) {
		if !h.warned {
			h.warned = true
			m.log.Warn("WireGuard's handshake is not addressed to the server key; check that key")
		}
		if m.current != nil {
			return
		}
	}
	retries := 0
	if h.initiation != nil {
		retries = h.retries + 1
		m.changeOrder()
	}
	m.settleHandshake()
	h.initiation, h.sent, h.retries = bytes.Clone(initiation), m.now, retries

	// A path that may have gone deaf must not use the initiation up.
	p := m.current
	if h.raced = p == nil || m.race != nil && (m.doubt || !p.control && !m.within(m.traffic.heard, twoWayLimit)); !h.raced {
		m.greet(p)
	}
	if r := m.race; r != nil {
		if m.startRound(); !h.raced && !p.control {
			r.lastTurn, r.gap = m.now, headStart // the current path leads
		}
	}
}

// changeOrder sends the first path that took the last initiation to the back,
// since it may have swallowed it.
func (m *machine) changeOrder() {
	if m.race == nil {
		return
	}
	if r := m.race; !r.served && len(r.queue) > 0 {
		r.lead(slices.Index(r.order, r.queue[0].candidate)) // or a long race would never reach it
		return
	}
	m.race.served = false
	for _, c := range m.race.order {
		for _, p := range m.paths {
			if p.candidate == c && p.greeted {
				if m.race.leader = !p.control; m.handshake.raced {
					m.race.demote(c)
				}
				return
			}
		}
	}
}

func (m *machine) settleHandshake() {
	h := &m.handshake
	h.initiation, h.sent, h.retries, h.replies = nil, time.Time{}, 0, nil
	for _, p := range m.paths {
		p.greeted = false
	}
}

// stalled reports whether an unanswered initiation calls for a race.
func (m *machine) stalled() bool {
	switch h := &m.handshake; {
	case h.initiation == nil:
		return false
	case m.current != nil && m.current.control:
		return h.retries >= 2 // probes watch the path, so this is about the server
	default:
		return h.retries >= 1 || m.traffic.heard.Before(h.sent) && m.after(h.sent, twoWayLimit)
	}
}

// takeReply reports whether a response or cookie reply should go to WireGuard.
// It does not pause the race, for mac1 proves only knowledge of a public key.
func (m *machine) takeReply(p *path, kind wire.Kind, packet []byte) bool {
	h := &m.handshake
	if h.initiation == nil || !p.greeted || wire.Receiver(packet) != wire.Sender(h.initiation) {
		return false
	}
	if kind == wire.Response && !m.clientMAC.Valid(packet) {
		return false
	}
	count := 0
	for _, r := range h.replies {
		if r.path == p && bytes.Equal(r.packet, packet) {
			return false
		}
		if r.path.candidate == p.candidate && r.packet[0] == packet[0] {
			count++
		}
	}
	if count >= maxReplies {
		return false
	}
	h.replies = append(h.replies, reply{p, bytes.Clone(packet)})
	if kind == wire.Cookie {
		p.precious = true // a cookie holds for one source port
	}
	return true
}

// checkAccepted commits if data for the given index shows that WireGuard has
// accepted a response.
func (m *machine) checkAccepted(index uint32) {
	h := &m.handshake
	var claims []reply
	for _, r := range h.replies {
		if wire.Kind(r.packet[0]) == wire.Response && wire.Sender(r.packet) == index {
			claims = append(claims, r)
		}
	}
	if claims == nil {
		return
	}
	stalled := m.stalled()
	h.indices.Add(wire.Sender(h.initiation))
	m.settleHandshake()

	first := claims[0]
	if slices.ContainsFunc(claims, func(r reply) bool { return !bytes.Equal(r.packet, first.packet) }) {
		m.log.Warn("different responses claim one index, so one is forged; trusting neither")
		if m.race != nil {
			m.race.demote(first.path.candidate)
			m.startRound()
		}
		return
	}
	claims = slices.DeleteFunc(claims, func(r reply) bool { return r.path.dropped })
	switch current := m.current; {
	case len(claims) == 0:
	case slices.ContainsFunc(claims, func(r reply) bool { return r.path == current }):
		if m.race != nil {
			m.commit(current)
		}
		m.traffic.answered() // a response stands in for the server's keepalive
	case current != nil && current.control && claims[0].path.control && !stalled:
		// One lost response is no reason to move; the probes decide.
	default:
		m.doubt = current != nil
		m.commit(claims[0].path)
	}
}

// takePrompt reports whether the server's own initiation should go to WireGuard.
func (m *machine) takePrompt(p *path, initiation []byte) bool {
	if !m.clientMAC.Valid(initiation) || p != m.current && p.prompts >= maxReplies {
		return false
	}
	h := &m.handshake
	retried := p == h.prompt && wire.Sender(initiation) != h.promptIndex && m.within(h.prompted, retryWindow)
	if retried && p == m.current {
		m.traffic.unheard = m.now // our response did not arrive
	}
	p.prompts++
	h.prompt, h.promptIndex, h.prompted = p, wire.Sender(initiation), m.now
	return true
}

// answerPrompt sends WireGuard's response or cookie reply.
func (m *machine) answerPrompt(kind wire.Kind, packet []byte) {
	h, p := &m.handshake, m.current
	if h.prompt != nil && !h.prompt.dropped && wire.Receiver(packet) == h.promptIndex {
		p = h.prompt
		p.carried = true
	}
	if kind == wire.Response {
		h.indices.Add(wire.Sender(packet))
		m.settleHandshake() // the server's handshake has replaced ours
	}
	m.send(p, packet)
}
