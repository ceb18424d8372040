// Package multiplexer decides which transport carries a WireGuard tunnel now.
//
// A [Multiplexer] races WireGuard's handshake over its candidates, and commits
// to the path whose response WireGuard accepted. It watches that path for its
// whole life, and when it is cut, moves the running session to one that
// answers. It needs only public keys. With a secret that a wgmux relay shares,
// it also probes, and so moves in under a second instead of a few.
//
// A Multiplexer is itself a [transport.ObfuscatedTransport]: put it behind a
// [transport.LocalSocketRunner], or into wireguard-go with package wgbind. It
// serves one peer, and sends nothing until WireGuard does. Package wgbind has a
// whole example.
package multiplexer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/netwatch"
	"github.com/wgmux/wgmux/internal/host/resolve"
	"github.com/wgmux/wgmux/transport"
)

// A Multiplexer carries one peer's packets over the best path it can find. Its
// methods may run concurrently. No failure of a path ends it.
type Multiplexer struct {
	bypass      bypass.Hook
	onCommit    func(string, firewall.Endpoint)
	onCatalogue func([32]byte)
	onMTU       func(int)
	firewall    *firewall.Shared
	allow       firewall.Hook
	resolver    *resolve.Resolver
	turns       turns

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	kick    chan struct{}  // wakes the worker
	workers sync.WaitGroup // what Close waits for
	readers sync.WaitGroup // what Receive waits for

	receiving  chan struct{} // closed once deliver is set
	delivering sync.Mutex
	deliver    func([][]byte)

	// The path whose data may skip the selector, in each direction.
	fastOut, fastIn atomic.Pointer[path]

	mu       sync.Mutex
	selector selector
	timer    *time.Timer
	timerAt  time.Time
	sampleAt time.Time // when the fast paths close
}

// New returns a Multiplexer for the candidates, which are in order of
// preference and have distinct names. There must be at least one.
func New(candidates []transport.Candidate, o Options) (*Multiplexer, error) {
	if err := o.complete(); err != nil {
		return nil, err
	}
	shared := firewall.Share(o.Firewall)
	m := &Multiplexer{
		bypass:      o.Bypass,
		onCommit:    o.OnCommit,
		onCatalogue: o.OnCatalogue,
		onMTU:       o.OnMTU,
		firewall:    shared,
		allow:       shared.Hook(),
		resolver: resolve.New(resolve.Options{
			Servers: o.Resolvers, TunnelDNS: o.TunnelDNS, Lookup: o.Lookup, StateDir: o.StateDir,
			Bypass: o.Bypass, Firewall: shared.Hook(), Logger: o.Logger,
		}),
		kick:      make(chan struct{}, 1),
		receiving: make(chan struct{}),
	}
	m.selector = newSelector(o, m.hand)
	m.ctx, m.stop = context.WithCancel(context.Background())
	if err := m.SetCandidates(candidates); err != nil {
		m.stop()
		return nil, err
	}
	m.workers.Go((&worker{Multiplexer: m}).run)
	if o.WatchNetwork {
		m.workers.Go(func() {
			if err := netwatch.Watch(m.ctx, m.NetworkChanged); err != nil && m.ctx.Err() == nil {
				o.Logger.Warn("not watching for network changes", "error", err)
			}
		})
	}
	return m, nil
}

// MTU returns the largest MTU for the WireGuard interface that suits every
// candidate. It is [Status.MTU], for an app that makes its interface first.
// The path MTU is as in [Options]. Without candidates the result is 0.
func MTU(candidates []transport.Candidate, pathMTU int) (mtu int) {
	for i, c := range candidates {
		if own := c.MTU(pathMTU); i == 0 || own < mtu {
			mtu = own
		}
	}
	return mtu
}

// SetCandidates replaces the candidates. One whose name, address, protocol and
// device are unchanged keeps its path and its record, so its new Dial serves
// only later paths.
func (m *Multiplexer) SetCandidates(candidates []transport.Candidate) error {
	next, err := newCandidates(candidates)
	if err == nil {
		err = m.selector.session.checkMode(next)
	}
	if err != nil {
		return err
	}
	for _, c := range next {
		if c.host != "" {
			c.setAddrs(m.resolver.Remembered(c.host))
		}
	}
	if err := m.lock(); err != nil {
		return err
	}
	defer m.stepAndUnlock()
	m.selector.setCandidates(next)
	return nil
}

// NetworkChanged makes the multiplexer check its path at once, and cuts any
// backoff short. Call it when the system reports a new network.
func (m *Multiplexer) NetworkChanged() { m.report(m.selector.networkChanged) }

// Endpoint returns the remote of the path in use, or the zero value.
func (m *Multiplexer) Endpoint() firewall.Endpoint { return m.Status().Endpoint }

// Overhead returns the largest among the candidates.
func (m *Multiplexer) Overhead() (overhead int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.selector.candidates.all {
		overhead = max(overhead, c.Overhead)
	}
	return overhead
}

// Close closes every path, and then empties the firewall's set. It may be
// called again.
func (m *Multiplexer) Close() error {
	m.mu.Lock()
	m.stop()
	m.selector.shutDown()
	m.closeFastPaths()
	if m.timer != nil {
		m.timer.Stop()
	}
	m.mu.Unlock()
	m.workers.Wait()
	return nil
}
