package relay

import (
	"errors"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/host/descriptors"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

var (
	errFull    = errors.New("the limit on clients is reached")
	errCrowded = errors.New("too many have come that WireGuard does not answer")
)

// newClient returns a client for f, whose first packet is of the given kind, or
// nil if there is no room.
func (r *Relay) newClient(f *flow, first wire.Kind, anchor control.Anchor) *client {
	if r.closed {
		return nil
	}
	stage := fair.Stage(first)
	source := f.source()
	upstream, err := r.openSocket(r.share(first), r.unanswered.Load(stage, source), anchor)
	if err != nil {
		r.stats.Refused++
		r.warn("refusing new clients", err)
		return nil
	}
	c := &client{socket: upstream, standing: standing{source: source}, key: r.keys.Load().sole()}
	r.clients[c] = struct{}{}
	r.unanswered.Add(c, stage, source)
	c.waiting = true
	if r.sweeper == nil {
		r.sweeper = time.AfterFunc(sweepInterval, r.sweep)
	}
	r.listenToWireGuard(c)
	return c
}

// share returns the pace for a kind of first packet, or nil for no limit.
func (r *Relay) share(first wire.Kind) *pace {
	switch first {
	case wire.Control: // who has a secret does not queue with strangers
		return nil
	case wire.Initiation:
		return &r.initiatorShare
	}
	return &r.dataShare
}

// openSocket makes room if it must. The load is that of the newcomer's source.
func (r *Relay) openSocket(share *pace, load int, anchor control.Anchor) (socket, error) {
	waiting := r.unanswered.Len()
	room := !r.noDescriptors && len(r.clients) < r.maxClients && waiting <= r.maxUnanswered
	crowded := waiting > crowdedAbove || (waiting > 0 && !room)
	if share != nil && crowded {
		now := time.Now()
		if !share.allows(now, load) {
			return socket{}, errCrowded
		}
		defer share.charge(now)
	}
	if room {
		if upstream, err := r.dial(anchor); !r.noDescriptors {
			return upstream, err
		}
	}
	r.makeRoom()
	if len(r.clients) >= r.maxClients {
		return socket{}, errFull
	}
	return r.dial(anchor)
}

func (r *Relay) dial(anchor control.Anchor) (socket, error) {
	spare := bypass.Func(func(fd uintptr) error { return descriptors.Check(fd, descriptors.Reserve) })
	if time.Since(r.started) > anchorsFor {
		anchor = control.Anchor{}
	}
	upstream, err := connect(r.wireguard, bypass.Join(spare, ownSource(r.wireguard.Address, anchor)))
	r.noDescriptors = descriptors.Exhausted(err)
	if r.noDescriptors {
		r.stats.NoDescriptor++
		r.warn(descriptors.Advice, err)
	}
	return upstream, err
}
