package relay

import (
	"bytes"
	"container/list"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/wire"
	"github.com/wgmux/wgmux/transport"
)

// A client is one socket towards WireGuard, and the flows that feed it. This
// file follows the downlink.
type client struct {
	upstream transport.ObfuscatedTransport
	downlink atomic.Pointer[flow]
	index    indexCache

	flows     []*flow       // oldest first; one unless there is a session
	waiting   *list.Element // in Relay.unanswered, until WireGuard answers
	key       transport.Key // zero until known
	session   *session
	age, idle int // sweeps
}

var errFull = errors.New("the limit on clients is reached")

// newClient returns nil if there is no room.
func (r *Relay) newClient() *client {
	if r.closed {
		return nil
	}
	oldest := r.unanswered.Front()
	if oldest != nil && (len(r.clients) >= r.maxClients || r.unanswered.Len() > r.maxClients/4) {
		r.drop(oldest.Value.(*client))
	}
	c, err := &client{key: r.keys.sole()}, errFull
	if len(r.clients) < r.maxClients {
		c.upstream, err = r.wireguard.Connect(context.Background(), ownSource(r.wireguard.Address))
	}
	if err != nil {
		r.stats.Refused++
		r.warn("refusing new clients", err)
		return nil
	}
	r.clients[c] = struct{}{}
	c.waiting = r.unanswered.PushBack(c)
	if r.sweeper == nil {
		r.sweeper = time.AfterFunc(sweepInterval, r.sweep)
	}
	r.workers.Go(func() { r.listenToWireGuard(c) })
	return c
}

func (r *Relay) listenToWireGuard(c *client) {
	err := c.upstream.Receive(func(packets [][]byte) {
		if c.forward(packets) {
			return
		}
		for i := range packets {
			if one := packets[i : i+1]; !c.forward(one) {
				r.downlink(c, one[0])
			}
		}
	})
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
	f := c.downlink.Load()
	if f == nil || !c.index.covers(packets) {
		return false
	}
	f.send(packets...)
	return true
}

// downlink forwards one packet from WireGuard, and learns from it.
func (r *Relay) downlink(c *client, p []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kind := wire.Classify(p)
	if _, alive := r.clients[c]; !alive || kind == wire.Junk || kind == wire.Control {
		return
	}
	c.setKey(r.keys.identify(kind, p, c.key))
	// A cookie reply admits nobody: a busy WireGuard sends one to a replay too.
	admitted := kind != wire.Cookie && r.markAnswered(c)
	if kind == wire.Data {
		c.index.set(wire.Receiver(p))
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
	if f := c.downlink.Load(); f != nil {
		f.send(p)
	} else if s := c.session; s != nil && len(s.parked) < maxParked {
		s.parked = append(s.parked, bytes.Clone(p))
	}
}

// markAnswered reports whether that is news.
func (r *Relay) markAnswered(c *client) bool {
	if c.answered() {
		return false
	}
	r.unanswered.Remove(c.waiting)
	c.waiting = nil
	return true
}

func (c *client) answered() bool { return c.waiting == nil }

// send closes a broken socket, so that listenToWireGuard drops the client.
func (c *client) send(packets ...[]byte) {
	if c.upstream.Send(packets) != nil {
		c.upstream.Close()
	}
}

func (c *client) attach(f *flow) {
	f.client.Store(c)
	c.flows = append(c.flows, f)
	f.setKey(c.key)
}

func (c *client) setKey(key transport.Key) {
	if key == c.key || key == (transport.Key{}) {
		return
	}
	c.key = key
	for _, f := range c.flows {
		f.setKey(key)
	}
}

func (f *flow) setKey(key transport.Key) {
	if user, ok := f.Flow.(transport.ClientKeyUser); ok && key != (transport.Key{}) {
		user.SetClientKey(key)
	}
}

// drop forgets c, its session and its flows.
func (r *Relay) drop(c *client) {
	delete(r.clients, c)
	r.markAnswered(c)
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
			r.disown(c, index)
		}
	}
}
