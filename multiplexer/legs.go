package multiplexer

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/chain"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/transport"
)

// legTimeout bounds the dial of a leg. Others are opened only when it has ended.
const legTimeout = 4 * time.Second

// newChain makes a path's first flow the start of a chain, whose other legs are
// dialled as that was.
func (m *Multiplexer) newChain(p *path, flow transport.ObfuscatedTransport, spec transport.Candidate, d transport.Dialer) *chain.Client {
	session := &m.selector.session
	return chain.NewClient(flow, chain.Options{
		Cap: p.cap, IsStream: spec.Protocol == firewall.TCP, Box: session.box,
		Message: func(kind control.Kind) control.Message { return session.newMessage(kind, p.id) },
		Dial:    func(ctx context.Context) (transport.ObfuscatedTransport, error) { return m.dialLeg(ctx, spec, d) },
	})
}

// dialLeg skips the pace of TLS handshakes, which would leave a chain a few
// kilobytes a second, until this network has stalled some.
func (m *Multiplexer) dialLeg(ctx context.Context, spec transport.Candidate, d transport.Dialer) (transport.ObfuscatedTransport, error) {
	ctx, cancel := context.WithTimeout(ctx, legTimeout)
	defer cancel()
	var hurried atomic.Bool
	pacedTurn := d.Turn
	d.Turn = func(ctx context.Context, serverName string) (func(), error) {
		mayHurry := false
		m.report(func() { mayHurry = m.selector.caps().mayHurry(m.selector.now) })
		if !mayHurry || net.ParseIP(serverName) != nil {
			return pacedTurn(ctx, serverName)
		}
		done, err := m.turns.take(ctx, turnName(spec, serverName), false)
		hurried.Store(err == nil)
		return done, err
	}
	flow, err := spec.Dial(ctx, d)
	if hurried.Load() && !errors.Is(ctx.Err(), context.Canceled) {
		m.report(func() { m.selector.caps().noteHandshake(err != nil, m.selector.now) })
	}
	return flow, err
}
