package multiplexer

import (
	"bytes"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

const (
	// initiationLife is well past WireGuard's retry, so it has given up.
	initiationLife = 15 * time.Second
	// maxReplies bounds the responses and cookie replies that one candidate
	// brings for one initiation, and the initiations that a tried path brings.
	maxReplies = 4
	// retriesToStall is how often a handshake may fail on a path whose probes are answered.
	retriesToStall = 2
)

// A handshake tells which response WireGuard accepted. It follows the newest
// initiation, the only one that WireGuard will take a response to.
type handshake struct {
	clientMAC wire.MAC1
	serverMAC *wire.MAC1 // nil if the key is unknown
	warned    bool       // of an initiation for another key

	initiation []byte    // nil unless one is unanswered
	sent       time.Time // likewise
	retries    int       // unanswered initiations before this one
	raced      bool      // it did not take the path in use first
	sentOn     []*path
	replies    []reply

	serverInitiation serverInitiation
	indices          wire.Indices // at which WireGuard now receives; empty if unknown
}

type reply struct {
	path   *path
	packet []byte
}

// A serverInitiation is the server's newest, whose answer must take the same path.
type serverInitiation struct {
	path    *path
	index   uint32
	arrived time.Time
}

func (h *handshake) isForServer(initiation []byte) bool {
	return h.serverMAC == nil || h.serverMAC.Valid(initiation)
}

// begin follows a new initiation, in place of any that is unanswered.
func (h *handshake) begin(initiation []byte, raced bool, now time.Time) {
	retries := 0
	if h.initiation != nil {
		retries = h.retries + 1
	}
	h.settle()
	h.initiation = bytes.Clone(initiation)
	h.sent = now
	h.retries = retries
	h.raced = raced
}

// settle forgets the initiation.
func (h *handshake) settle() {
	h.initiation = nil
	h.sent = time.Time{}
	h.retries = 0
	h.sentOn = nil
	h.replies = nil
}

func (h *handshake) nextExpiry() decision {
	return decision{action: forgetInitiation, at: when.After(h.sent, initiationLife)}
}

func (h *handshake) wasSentOn(p *path) bool { return slices.Contains(h.sentOn, p) }

func (h *handshake) noteSentOn(p *path) {
	if !h.wasSentOn(p) {
		h.sentOn = append(h.sentOn, p)
	}
}

// reofferAt returns when an unanswered initiation calls for a race.
func (h *handshake) reofferAt(current *path, heard time.Time) time.Time {
	switch {
	case h.initiation == nil:
		return when.Never()
	case current != nil && current.control: // probes watch the path, so this is about the server
		return when.If(h.retries >= retriesToStall, when.AtOnce())
	case h.retries > 0:
		return when.AtOnce()
	default:
		return when.If(heard.Before(h.sent), h.sent.Add(twoWayLimit))
	}
}

// hasKeys reports whether WireGuard, which last sent data then, has a session that works.
func (h *handshake) hasKeys(lastData time.Time) bool {
	return h.initiation == nil || (h.retries < retriesToStall && lastData.After(h.sent))
}

// takeReply reports whether a response or cookie reply should go to WireGuard.
// It does not pause the race, for mac1 proves only knowledge of a public key.
func (h *handshake) takeReply(p *path, kind wire.Kind, packet []byte) bool {
	if !h.wasSentOn(p) || wire.Receiver(packet) != wire.Sender(h.initiation) {
		return false
	}
	if kind == wire.Response && !h.clientMAC.Valid(packet) {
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
	return true
}

// responsesFrom returns those that named this index as the server's. Data for
// it shows that WireGuard has accepted one of them.
func (h *handshake) responsesFrom(index uint32) (responses []reply) {
	for _, r := range h.replies {
		if wire.Kind(r.packet[0]) == wire.Response && wire.Sender(r.packet) == index {
			responses = append(responses, r)
		}
	}
	return responses
}

// complete ends the handshake with keys that WireGuard receives at this index.
func (h *handshake) complete(index uint32) {
	h.indices.Add(index)
	h.settle()
}

// takeServerInitiation reports whether this is the server's retry of one that p brought.
func (h *handshake) takeServerInitiation(p *path, initiation []byte, now time.Time) (retried bool) {
	last := h.serverInitiation
	h.serverInitiation = serverInitiation{p, wire.Sender(initiation), now}
	return p == last.path && wire.Sender(initiation) != last.index && when.Within(last.arrived, retryWindow, now)
}

// answerPath returns the path that brought what WireGuard's packet answers, or nil.
func (h *handshake) answerPath(packet []byte) *path {
	last := h.serverInitiation
	if last.path == nil || last.path.dropped || wire.Receiver(packet) != last.index {
		return nil
	}
	return last.path
}
