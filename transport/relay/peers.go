package relay

import (
	"slices"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// maxSockets is the most that one peer keeps. WireGuard speaks to one at a
// time, but a doctor's examination should not cost a running client its own.
const maxSockets = 16

// A peer is the clients that are one to WireGuard, such as those left behind
// by a changing source port. Only WireGuard's own packets say who belongs: a
// handshake by the key that its mac1 is for, and data by its receiver index.
type peer struct {
	key     transport.Key // zero unless a handshake has shown it
	indices wire.Indices  // the keys of peerTable.byIndex that may lead here
	clients []*client     // the last is the one that WireGuard speaks to
}

// A peerTable has every client that WireGuard has answered.
type peerTable struct {
	byKey     map[transport.Key]*peer
	byIndex   map[uint32]*peer
	left      fair.Queue[*client] // for another socket of the same peer
	anonymous fair.Queue[*client] // the others whose peer has no key
}

func newPeerTable() peerTable {
	return peerTable{byKey: map[transport.Key]*peer{}, byIndex: map[uint32]*peer{}}
}

// provenKey returns the key that p, from WireGuard, is a handshake for, or zero.
func (r *Relay) provenKey(c *client, kind wire.Kind, p []byte) transport.Key {
	if kind != wire.Initiation && kind != wire.Response {
		return transport.Key{}
	}
	keys := r.keys.Load()
	r.mu.Lock()
	likely := c.key
	if c.peer != nil && likely == (transport.Key{}) {
		likely = c.peer.key
	}
	// A search takes milliseconds among thousands of keys. It can wait until
	// someone must have two sockets, or room is getting short.
	search := len(r.clients) > min(len(keys.clients), r.maxClients/2)
	r.mu.Unlock()

	if mac := wire.NewMAC1(likely); mac.Valid(p) {
		return likely
	}
	if search {
		return keys.recipient(p, likely)
	}
	return transport.Key{}
}

// attribute notes that WireGuard has sent p to c, and holds c's peer to its limit.
func (r *Relay) attribute(c *client, kind wire.Kind, p []byte, key transport.Key) {
	if kind == wire.Cookie {
		return
	}
	owner := r.peers.owner(c, kind, p, key)
	r.peers.promote(c, owner)
	if kind == wire.Response || (kind == wire.Data && r.peers.byIndex[wire.Receiver(p)] == nil) {
		r.peers.claim(owner, wire.Receiver(p))
	}
	if len(owner.clients) > maxSockets {
		r.displace(owner.clients[0])
	}
}

// owner lets no index move a client, since peers choose their own indices and
// could choose another's.
func (t *peerTable) owner(c *client, kind wire.Kind, p []byte, key transport.Key) *peer {
	switch {
	case key != (transport.Key{}):
		if t.byKey[key] == nil {
			t.byKey[key] = &peer{key: key}
		}
		return t.byKey[key]
	case c.peer != nil:
		return c.peer
	case kind == wire.Data && t.byIndex[wire.Receiver(p)] != nil:
		return t.byIndex[wire.Receiver(p)]
	}
	return new(peer)
}

// promote makes c the client at which WireGuard reaches owner.
func (t *peerTable) promote(c *client, owner *peer) {
	if c.peer != owner {
		t.remove(c)
		c.peer = owner
	}
	owner.clients = slices.DeleteFunc(owner.clients, func(other *client) bool { return other == c })
	if len(owner.clients) > 0 {
		t.leave(owner.clients[len(owner.clients)-1])
	}
	owner.clients = append(owner.clients, c)
	t.left.Remove(c)
	if owner.key == (transport.Key{}) {
		t.anonymous.Add(c, 0, c.source)
	}
}

func (t *peerTable) leave(c *client) {
	c.index.clear() // so that the slow path sees it if WireGuard comes back
	t.anonymous.Remove(c)
	if !t.left.Has(c) {
		t.left.Add(c, 0, c.source)
	}
}

func (t *peerTable) claim(owner *peer, index uint32) {
	if old, evicted := owner.indices.Add(index); evicted {
		t.release(owner, old)
	}
	t.byIndex[index] = owner
}

func (t *peerTable) release(owner *peer, index uint32) {
	if t.byIndex[index] == owner {
		delete(t.byIndex, index)
	}
}

// remove forgets c, and its peer if it was the last.
func (t *peerTable) remove(c *client) {
	owner := c.peer
	if owner == nil {
		return
	}
	c.peer = nil
	t.left.Remove(c)
	t.anonymous.Remove(c)
	owner.clients = slices.DeleteFunc(owner.clients, func(other *client) bool { return other == c })
	if len(owner.clients) > 0 {
		return
	}
	delete(t.byKey, owner.key)
	for _, index := range owner.indices {
		t.release(owner, index)
	}
}
