package relay

import (
	"crypto/rand"
	"math"
	"slices"
	"time"

	"golang.zx2c4.com/wireguard/replay"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

const (
	// maxPaths is the most flows that a session keeps. The oldest spare one goes.
	maxPaths = 16
	// maxParked is enough for the answer to a restarted client's first packet,
	// which comes a round trip before that client can ask for the downlink.
	maxParked = 4
)

// A session is what the relay knows of a client that shares its secret. It is
// admitted once WireGuard has answered that client; until then the relay is
// silent, so a replayed join learns nothing.
type session struct {
	id      control.SessionID
	secret  *secret
	began   time.Time
	seen    replay.Filter
	newest  uint64   // the highest sequence number so far
	floor   uint64   // numbers up to here are stale
	moved   uint64   // the join that last asked for the downlink
	lead    uint32   // the path that it named
	members []uint32 // and its bond
	sent    uint64
	pulls   pace
	told    [32]byte     // the catalogue's digest, as its last ack had it
	parked  [][]byte     // from WireGuard, while there is no downlink
	indices wire.Indices // the keys of Relay.owners that lead here

	// WireGuard answers only the first copy of an initiation, so the relay
	// forwards one, and keeps the response for the other paths.
	initiation, response []byte
}

// A path is what a session knows of one of its flows.
type path struct {
	id        uint32
	challenge control.Challenge
	proven    bool     // the challenge has been echoed
	seq       uint64   // of the newest join here
	size      int      // of that join: an ack is no larger
	measures  bool     // that join asked for a tally
	notices   bool     // it asked to hear of a new catalogue
	chains    bool     // it asked whether chains are served
	brought   wrapping // how the unanswered initiation came by, if it did
}

// acceptSeq uses up a message's number, and reports false for a replay.
func (s *session) acceptSeq(seq uint64) bool {
	if seq <= s.floor || !s.seen.ValidateCounter(seq, math.MaxUint64) {
		return false
	}
	s.newest = max(s.newest, seq)
	return true
}

// admit shuts out the messages from before a restart, which the window has not seen.
func (s *session) admit() { s.floor = s.newest }

func (r *Relay) join(f *flow, m control.Message, sealedBy *secret, size int) {
	c := r.sessionFor(f, m, sealedBy)
	if c == nil {
		return
	}
	f.markActive()
	f.secret.Store(sealedBy)
	c.setKey(m.ClientKey)
	if f.path.seq == 0 || f.path.id != m.Path { // a new socket can get an old one's address
		f.leaveBond()
		f.path.proven = false
		rand.Read(f.path.challenge[:])
	}
	f.path.id = m.Path
	f.path.seq = m.Seq
	f.path.size = size
	f.path.measures = m.Measures()
	f.path.chains = m.Chains()
	f.path.notices = m.Capabilities&control.Noticing != 0
	f.gauge.maxPacket.Store(int32(m.MaxPacket))
	if m.Challenge == f.path.challenge {
		r.routeDownlink(c, f, m)
	}
	var response []byte
	if m.Handshake != nil {
		response = r.initiate(c, f, m.Handshake, joined)
	}
	if c.answered() {
		r.ack(c, f, response)
	}
}

// sessionFor makes f a path of m's session, and returns that session's client.
// It returns nil if m is to be ignored.
func (r *Relay) sessionFor(f *flow, m control.Message, sealedBy *secret) *client {
	own := f.client.Load()
	c := r.sessions[m.Session]
	inAnother := own != nil && own.session != nil && own != c
	wrongSecret := c != nil && c.session.secret != sealedBy
	if inAnother || wrongSecret {
		return nil
	}
	var s *session
	if c != nil {
		s = c.session
	} else {
		s = &session{id: m.Session, secret: sealedBy, began: time.Now()}
	}
	if !s.acceptSeq(m.Seq) {
		r.stats.Replayed++
		return nil
	}
	switch {
	case own != nil && own == c:
		return c
	case own != nil && own.answered():
		// Data came ahead of the join, and WireGuard has roamed to its socket.
		if c == nil || !c.answered() {
			s.admit()
		}
		r.moveSession(s, c, own)
		f.index.clear() // so that its next data claims the index
		return own
	case own != nil:
		own.flows = nil
		f.client.Store(nil)
		if c == nil {
			// WireGuard may have roamed here, but nothing shows whose flow it is.
			c = own
			c.downlink.Store(nil)
		} else {
			r.drop(own)
		}
	case c == nil:
		c = r.newClient(f, wire.Control, m.Anchor)
		if c == nil {
			return nil
		}
	}
	c.session = s
	r.sessions[s.id] = c
	r.addPath(c, f)
	return c
}

// moveSession moves s from one socket, if it has one, to another.
func (r *Relay) moveSession(s *session, from, to *client) {
	if from != nil {
		if from.answered() {
			to.downlink.Store(from.downlink.Load())
		}
		from.endBond()
		flows := from.flows
		from.flows = nil
		r.drop(from)
		to.session = s
		for _, f := range flows {
			r.addPath(to, f)
		}
	}
	to.session = s
	r.sessions[s.id] = to
	for _, index := range s.indices {
		r.owners[index] = to
	}
}

func (r *Relay) addPath(c *client, f *flow) {
	if len(c.flows) >= maxPaths {
		spare := slices.IndexFunc(c.flows, func(f *flow) bool { return f != c.downlink.Load() && f.member.Load() == nil })
		r.closeFlow(c.flows[spare])
	}
	c.attach(f)
}
