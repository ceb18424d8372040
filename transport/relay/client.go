package relay

import (
	"bytes"
	"net/netip"
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/carrier/backlog"
	"github.com/wgmux/wgmux/internal/carrier/udpio"
	"github.com/wgmux/wgmux/internal/session/bond"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// A client is one socket towards WireGuard, and the flows that feed it. This
// file follows the downlink.
type client struct {
	socket
	downlink atomic.Pointer[flow]
	bond     atomic.Pointer[bond.Bond] // nil unless the session uses several paths at once
	index    indexCache
	slow     backlog.Queue // from WireGuard, for the slow path
	draining atomic.Int32  // turns that are due or at work on that, which nothing may overtake

	flows     []*flow        // oldest first; one unless there is a session
	waiting   bool           // in Relay.unanswered, until WireGuard answers
	key       transport.Key  // zero until known
	handshake []byte         // from WireGuard, to find the key by
	unproven  []byte         // its latest initiation, while its flow lacks the key
	address   netip.AddrPort // the last one logged
	session   *session
	age, idle int // sweeps
	unheard   int // sweeps since WireGuard spoke to it on the slow path, as at each rekey
	standing
}

// ownReaders is how many clients get a goroutine each, in which they wait for
// nobody. Later ones share the pool's, to save memory.
const ownReaders = 64

// A poolable is a socket that a pool can read.
type poolable interface {
	ReceiveIn(pool *udpio.Pool, deliver func([][]byte), ended func(error)) error
}

func (r *Relay) listenToWireGuard(c *client) {
	deliver := func(packets [][]byte) { r.fromWireGuard(c, packets) }
	ended := func(err error) { r.socketEnded(c, err) }
	if socket, ok := c.upstream.(poolable); ok && len(r.clients) > ownReaders {
		if err := socket.ReceiveIn(&r.pool, deliver, ended); err == nil {
			return
		}
	}
	r.workers.Go(func() { ended(c.upstream.Receive(deliver)) })
}

func (r *Relay) fromWireGuard(c *client, packets [][]byte) {
	if c.draining.Load() == 0 && c.forward(packets) {
		return
	}
	// The packets are in a borrowed buffer of megabytes, and other clients may
	// share this goroutine. So it must not wait for the relay's lock.
	if c.slow.Add(packets) {
		c.draining.Add(1)
		r.drainSoon(c)
	}
}

func (r *Relay) socketEnded(c *client, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, alive := r.clients[c]; alive {
		r.stats.Unreachable++
		r.warn("WireGuard is not listening at "+r.wireguard.Address, err)
		r.drop(c)
	}
}

// forward is the fast path, and reports whether it applied.
func (c *client) forward(packets [][]byte) bool {
	return c.index.covers(packets) && c.toClient(packets...)
}

// downlink forwards one packet from WireGuard, and learns from it.
func (r *Relay) downlink(c *client, p []byte) {
	kind := wire.Classify(p)
	if kind == wire.Junk || kind == wire.Control {
		return
	}
	r.identify(c, kind, p)
	key := r.provenKey(c, kind, p)
	r.mu.Lock()
	defer r.unlockAndAck()
	if _, alive := r.clients[c]; !alive {
		return
	}
	// A cookie reply admits nobody: a busy WireGuard sends one to a replay too.
	admitted := kind != wire.Cookie && !c.answered()
	if kind != wire.Cookie {
		c.unheard = 0
	}
	if admitted {
		r.markAnswered(c)
		r.logClient("client connected", c)
	}
	r.attribute(c, kind, p, key)
	switch kind {
	case wire.Data:
		c.index.set(wire.Receiver(p))
	case wire.Response:
		r.stats.Responses++
		c.ignored = 0
	case wire.Cookie:
		r.stats.Cookies++
		r.answerCookie(c, p)
	}
	if s := c.session; s != nil {
		if admitted {
			s.admit()
		}
		if r.answerInitiation(c, kind, p) {
			return
		}
		if admitted {
			r.ackNewest(c)
		}
	}
	if kind == wire.Data && c.toClient(p) {
		return
	}
	if f := c.downlink.Load(); f != nil {
		f.send(p)
	} else if s := c.session; s != nil && len(s.parked) < maxParked {
		s.parked = append(s.parked, bytes.Clone(p))
	}
}

func (r *Relay) markAnswered(c *client) {
	r.unanswered.Remove(c)
	c.waiting = false
}

func (c *client) answered() bool { return !c.waiting }

// send closes a broken socket, so that socketEnded drops the client.
func (c *client) send(packets ...[]byte) {
	if err := c.upstream.Send(packets); err != nil {
		c.upstream.Close()
	}
}

func (c *client) attach(f *flow) {
	f.client.Store(c)
	c.flows = append(c.flows, f)
	f.setKey(c.key)
}

// drop forgets c, its session and its flows.
func (r *Relay) drop(c *client) {
	r.logClient("client gone", c)
	delete(r.clients, c)
	r.markAnswered(c)
	r.peers.remove(c)
	c.upstream.Close()
	c.downlink.Store(nil)
	for _, f := range c.flows {
		f.client.Store(nil)
		r.closeFlow(f)
	}
	c.flows = nil
	if s := c.session; s != nil {
		delete(r.sessions, s.id)
		for _, index := range s.indices {
			r.releaseIndex(c, index)
		}
	}
}
