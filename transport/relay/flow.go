package relay

import (
	"slices"
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/session/bond"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// A flow is one path from a client. This file follows the uplink.
type flow struct {
	transport.Flow
	relay    *Relay
	listener transport.Listener

	client atomic.Pointer[client]    // nil until a packet earns one, and once closed
	secret atomic.Pointer[secret]    // its session's, once it has one
	member atomic.Pointer[bond.Path] // nil unless it is in a bond
	leg    atomic.Pointer[leg]       // nil unless it is part of a chain, and then it has no client
	index  indexCache
	gauge  gauge
	active atomic.Bool // since the last sweep

	closed bool
	idle   int // sweeps
	path   path
}

// An indexCache holds the receiver index of the last data that took the slow
// path. More data for that index needs no further thought.
type indexCache struct{ tagged atomic.Uint64 }

func (c *indexCache) set(index uint32) { c.tagged.Store(1<<32 | uint64(index)) }

func (c *indexCache) clear() { c.tagged.Store(0) }

func (c *indexCache) covers(packets [][]byte) bool {
	tagged := c.tagged.Load()
	return tagged != 0 && wire.AllData(packets, uint32(tagged))
}

func (r *Relay) accept(l transport.Listener, f transport.Flow, first [][]byte) transport.Receiver {
	accepted := &flow{Flow: f, relay: r, listener: l}
	accepted.Deliver(first)
	if accepted.client.Load() == nil && accepted.leg.Load() == nil {
		return nil
	}
	return accepted
}

// Deliver takes a batch from the client.
func (f *flow) Deliver(packets [][]byte) {
	if f.forward(packets) {
		return
	}
	if f.secret.Load() != nil { // only a session's pieces are worth memory
		packets = f.gauge.joiner.Join(packets)
		if f.forward(packets) {
			return
		}
	}
	for i := range packets {
		if l := f.leg.Load(); l != nil {
			l.deliver(packets[i:])
			return
		}
		if one := packets[i : i+1]; !f.forward(one) {
			f.gauge.in.Add(one)
			f.inspect(one[0])
		}
	}
}

// forward is the fast path, and reports whether it applied.
func (f *flow) forward(packets [][]byte) bool {
	c := f.client.Load()
	if c == nil || !f.index.covers(packets) {
		return false
	}
	f.markActive()
	f.gauge.in.Add(packets)
	f.toWireGuard(c, packets...)
	return true
}

func (f *flow) markActive() {
	if !f.active.Load() {
		f.active.Store(true)
	}
}

// inspect does its cryptography before it takes the relay's lock.
func (f *flow) inspect(p []byte) {
	r := f.relay
	kind := wire.Classify(p)
	var message control.Message
	var sealedBy *secret
	var initiation []byte
	switch {
	// Responses and cookies answer the server, which has said nothing to a stranger.
	case kind == wire.Junk, wire.IsPiece(p), (kind == wire.Response || kind == wire.Cookie) && f.client.Load() == nil:
		r.junk.Add(1)
		return
	case kind == wire.Initiation:
		initiation = p
	case kind == wire.Control:
		message, sealedBy = f.open(p)
		if sealedBy == nil {
			r.wrongSecret.Add(1)
			return
		}
		switch message.Kind {
		case control.Report:
			f.takeReport(message)
			return
		case control.Pull:
			r.pull(f, message)
			return
		case control.Filler:
			return
		}
		initiation = message.Handshake
	}
	if initiation != nil && !r.keys.Load().addressed(initiation) {
		r.wrongKey.Add(1)
		return
	}

	r.mu.Lock()
	defer r.unlockAndAck()
	switch {
	case f.closed:
	case kind != wire.Control:
		r.uplink(f, kind, p)
	case sealedBy.Revoked():
	case message.Kind == control.Join:
		r.join(f, message, sealedBy, len(p))
	case message.Kind == control.Fetch:
		r.fetch(f, message)
	case message.Kind == control.Leg:
		r.addLeg(f, message, sealedBy, len(p))
	}
}

// uplink forwards one of WireGuard's own messages.
func (r *Relay) uplink(f *flow, kind wire.Kind, p []byte) {
	c := f.client.Load()
	if kind == wire.Data && (c == nil || c.session == nil) {
		// A session's data from a new address, be it a NAT's doing or an
		// observer's, must not make WireGuard roam to another socket.
		if owner := r.owners[wire.Receiver(p)]; owner != nil {
			owner.send(p)
			return
		}
	}
	if c == nil {
		c = r.newClient(f, kind, control.Anchor{})
		if c == nil {
			return
		}
		c.attach(f)
		c.downlink.Store(f)
	}
	f.markActive()
	switch {
	case kind == wire.Data:
		f.index.set(wire.Receiver(p))
		if c.session != nil && c.answered() && c.downlink.Load() == f {
			r.claimIndex(c, wire.Receiver(p))
		}
		f.toWireGuard(c, p)
		return
	case kind == wire.Response && c.answered():
		r.logHandshake(c, wire.Sender(p))
	case kind == wire.Initiation && c.session != nil:
		r.initiate(c, f, p, bare)
		return
	case kind == wire.Initiation:
		if !r.mayInitiate(c) {
			return
		}
		r.stats.Initiations++
		if f.needsKey() && c.key == (transport.Key{}) {
			c.unproven = slices.Clone(p)
		}
	}
	c.send(p)
}

// Closed takes the listener's word that the flow has ended.
func (f *flow) Closed() {
	if l := f.leg.Load(); l != nil {
		l.chain.Remove(l.ServerLeg)
	}
	f.relay.mu.Lock()
	defer f.relay.mu.Unlock()
	f.relay.closeFlow(f)
}

// closeFlow leaves a session in place for the client's next path.
func (r *Relay) closeFlow(f *flow) {
	f.closed = true
	f.leaveBond()
	f.Close()
	c := f.client.Swap(nil)
	if c == nil {
		return
	}
	c.downlink.CompareAndSwap(f, nil)
	c.flows = slices.DeleteFunc(c.flows, func(other *flow) bool { return other == f })
	if c.session == nil {
		r.drop(c)
	}
}

// send ignores errors: the listener reports a flow that has ended.
func (f *flow) send(packets ...[]byte) { _ = f.Send(packets) }
