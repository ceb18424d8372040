package relay

import (
	"bytes"
	"slices"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// A keyring is the public keys that a relay was given. It never changes.
type keyring struct {
	serverKey transport.Key
	server    *wire.MAC1 // nil if the key is unknown
	clients   map[transport.Key]wire.MAC1
}

func newKeyring(server transport.Key, clients []transport.Key) *keyring {
	k := &keyring{serverKey: server, clients: make(map[transport.Key]wire.MAC1, len(clients))}
	if server != (transport.Key{}) {
		k.server = new(wire.NewMAC1(server))
	}
	for _, key := range clients {
		k.clients[key] = wire.NewMAC1(key)
	}
	return k
}

// addressed reports whether an initiation may be for the server.
func (k *keyring) addressed(initiation []byte) bool {
	return k.server == nil || k.server.Valid(initiation)
}

// lacks reports whether the clients' keys are known, and key is not one.
func (k *keyring) lacks(key transport.Key) bool {
	_, known := k.clients[key]
	return !known && len(k.clients) > 0
}

// sole returns the only client's key, or zero.
func (k *keyring) sole() transport.Key {
	if len(k.clients) == 1 {
		for key := range k.clients {
			return key
		}
	}
	return transport.Key{}
}

// recipient returns the key that a handshake from WireGuard is for, or zero.
// Only its mac1 tells, so unless likely is right, each key must be tried.
func (k *keyring) recipient(handshake []byte, likely transport.Key) transport.Key {
	if mac, known := k.clients[likely]; known && mac.Valid(handshake) {
		return likely
	}
	for key, mac := range k.clients {
		if mac.Valid(handshake) {
			return key
		}
	}
	return transport.Key{}
}

// A handshakeLog keeps WireGuard's recent handshakes by the client's receiver
// index. So a client's key can be found when it moves to a flow that needs it,
// and no other client pays for the search.
type handshakeLog struct{ recent, older map[uint32][]byte }

func (l *handshakeLog) add(index uint32, handshake []byte, limit int) {
	if l.recent == nil || len(l.recent) >= limit {
		l.older = l.recent
		l.recent = map[uint32][]byte{}
	}
	l.recent[index] = handshake
}

func (l *handshakeLog) find(index uint32) []byte {
	if handshake := l.recent[index]; handshake != nil {
		return handshake
	}
	return l.older[index]
}

// identify gives c's flows the client's key, if they need it, as LWO version 1
// does. It learns from p, which comes from WireGuard. A join states the key,
// so a session needs none of this.
func (r *Relay) identify(c *client, kind wire.Kind, p []byte) {
	keys := r.keys.Load()
	if len(keys.clients) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case c.session != nil:
		return
	case kind == wire.Initiation: // the index follows in the client's response
		c.handshake = bytes.Clone(p)
	case kind == wire.Response:
		c.handshake = bytes.Clone(p)
		r.logHandshake(c, wire.Receiver(p))
	default:
		c.handshake = r.handshakes.find(wire.Receiver(p))
	}
	handshake := c.handshake
	key := c.key
	if handshake == nil || !slices.ContainsFunc(c.flows, (*flow).needsKey) {
		return
	}
	r.mu.Unlock() // the search takes milliseconds among thousands of keys
	key = keys.recipient(handshake, key)
	r.mu.Lock()
	c.setKey(key)
}

// logHandshake has room for a handshake a minute from every client, for as
// long as its keys last.
func (r *Relay) logHandshake(c *client, index uint32) {
	if c.handshake != nil {
		r.handshakes.add(index, c.handshake, 3*r.maxClients)
	}
}

func (c *client) setKey(key transport.Key) {
	if key == c.key || key == (transport.Key{}) {
		return
	}
	c.key = key
	c.unproven = nil
	for _, f := range c.flows {
		f.setKey(key)
	}
}

func (f *flow) needsKey() bool {
	_, ok := f.Flow.(transport.ClientKeyUser)
	return ok
}

func (f *flow) setKey(key transport.Key) {
	if user, ok := f.Flow.(transport.ClientKeyUser); ok && key != (transport.Key{}) {
		user.SetClientKey(key)
	}
}
