package relay

import (
	"context"
	"errors"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/host/descriptors"
	"github.com/wgmux/wgmux/transport"
)

// A socket takes tens of microseconds to open and close, in the goroutine that
// reads a whole listener. So once many clients are unanswered, each kind of
// first packet may open 1000 a second, and take a tenth of the time. Data,
// which anyone can make, thus cannot use up the share of initiations.
const (
	crowdedAbove = 256
	paceInterval = time.Millisecond
	paceDuty     = 10
	paceBurst    = 200 * time.Millisecond
)

// A pace is a token bucket.
type pace struct{ next time.Time }

func (p *pace) allows(now time.Time) bool { return !p.next.After(now) }

// charge pays for work that began at start.
func (p *pace) charge(start time.Time) {
	if full := start.Add(-paceBurst); p.next.Before(full) {
		p.next = full
	}
	p.next = p.next.Add(max(paceInterval, paceDuty*time.Since(start)))
}

var (
	errFull    = errors.New("the limit on clients is reached")
	errCrowded = errors.New("too many have come that WireGuard does not answer")
)

// newClient returns nil if there is no room. A nil share has no limit.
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
	waiting := r.unanswered.Len()
	room := !r.noDescriptors && len(r.clients) < r.maxClients && waiting <= r.maxClients/4
	crowded := waiting > crowdedAbove || (waiting > 0 && !room)
	if share != nil && crowded {
		now := time.Now()
		if !share.allows(now) {
			return nil, errCrowded
		}
		defer share.charge(now)
	}
	if room {
		if upstream, err := r.dial(); !r.noDescriptors {
			return upstream, err
		}
	}
	if waiting > 0 {
		r.drop(r.unanswered.Front().Value.(*client))
	}
	if len(r.clients) >= r.maxClients {
		return nil, errFull
	}
	return r.dial()
}

func (r *Relay) dial() (transport.ObfuscatedTransport, error) {
	spare := bypass.Func(func(fd uintptr) error { return descriptors.Check(fd, descriptors.Reserve) })
	upstream, err := r.wireguard.Connect(context.Background(), bypass.Join(spare, ownSource(r.wireguard.Address)))
	r.noDescriptors = descriptors.Exhausted(err)
	if r.noDescriptors {
		r.stats.NoDescriptor++
		r.warn(descriptors.Advice, err)
	}
	return upstream, err
}
