package relay

import (
	"context"
	"errors"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/descriptors"
	"github.com/wgmux/wgmux/transport"
)

// A socket takes tens of microseconds to open and close, in the goroutine that
// reads a whole listener. So once strangers compete for room, each kind of
// first packet may displace 1000 of them a second. Data, which anyone can
// make, thus cannot use up the share of initiations.
const (
	displaceInterval = time.Millisecond
	displaceBurst    = 200
)

// A pace is a token bucket. The nil pace allows everything.
type pace struct{ next time.Time }

func (p *pace) allow() bool {
	if p == nil {
		return true
	}
	now := time.Now()
	if full := now.Add(-displaceBurst * displaceInterval); p.next.Before(full) {
		p.next = full
	}
	if p.next.After(now) {
		return false
	}
	p.next = p.next.Add(displaceInterval)
	return true
}

var (
	errFull    = errors.New("the limit on clients is reached")
	errCrowded = errors.New("too many have come that WireGuard does not answer")
)

// newClient returns nil if there is no room.
func (r *Relay) newClient(share *pace) *client {
	if r.closed {
		return nil
	}
	upstream, err := r.openSocket(share)
	if err != nil {
		r.stats.Refused++
		r.warn("refusing new clients", err)
		return nil
	}
	c := &client{upstream: upstream, key: r.keys.Load().sole()}
	r.clients[c] = struct{}{}
	c.waiting = r.unanswered.PushBack(c)
	if r.sweeper == nil {
		r.sweeper = time.AfterFunc(sweepInterval, r.sweep)
	}
	r.workers.Go(func() { r.listenToWireGuard(c) })
	return c
}

// openSocket makes room, if it must, at the cost of the oldest client that
// WireGuard has not answered.
func (r *Relay) openSocket(share *pace) (transport.ObfuscatedTransport, error) {
	if !r.starved && len(r.clients) < r.maxClients && r.unanswered.Len() <= r.maxClients/4 {
		if upstream, err := r.dial(); !r.starved {
			return upstream, err
		}
	}
	if oldest := r.unanswered.Front(); oldest != nil {
		if !share.allow() {
			return nil, errCrowded
		}
		r.drop(oldest.Value.(*client))
	}
	if len(r.clients) >= r.maxClients {
		return nil, errFull
	}
	return r.dial()
}

func (r *Relay) dial() (transport.ObfuscatedTransport, error) {
	spare := bypass.Func(func(fd uintptr) error { return descriptors.Check(fd, descriptors.Reserve) })
	upstream, err := r.wireguard.Connect(context.Background(), bypass.Join(spare, ownSource(r.wireguard.Address)))
	if r.starved = descriptors.Exhausted(err); r.starved {
		r.stats.NoDescriptor++
		r.warn(descriptors.Advice, err)
	}
	return upstream, err
}
