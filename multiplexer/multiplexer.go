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
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/netwatch"
	"github.com/wgmux/wgmux/internal/host/resolve"
	"github.com/wgmux/wgmux/internal/session/bond"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// Options configure a [Multiplexer]. Only ClientKey is required.
//
// The functions run on the multiplexer's own goroutines, never inside Send.
// They should return soon, since dials wait for them, and must not call Close,
// which does too.
type Options struct {
	// ClientKey is this end's public key. It validates responses.
	ClientKey transport.Key
	// ServerKey is the peer's. With it, a stray initiation disturbs nothing.
	ServerKey transport.Key
	// Secret, if set, must be the relay's too. A candidate for any other
	// server needs [transport.Candidate.NoControl].
	Secret transport.Secret
	// Mode is how many paths carry the tunnel at once.
	Mode Mode

	// Firewall is widened before a race or a look-up, narrowed to the path in
	// use at commit, and emptied by Close.
	Firewall firewall.Hook
	// Bypass sees every socket, those for DNS included.
	Bypass bypass.Hook
	// OnCommit hears of each new path, before the others are stopped.
	OnCommit func(candidate string, endpoint firewall.Endpoint)
	// OnCatalogue hears the SHA-256 of the catalogue that the app's relay has
	// published, first and at each change; zero means none. It must not wait
	// for [Multiplexer.Fetch], which gets the catalogue itself.
	OnCatalogue func(digest [32]byte)

	// Stagger is the mean time between two candidates' starts, since a burst of
	// odd flows can itself trigger a block. Zero means 200 ms, and a negative
	// value starts all at once.
	Stagger time.Duration
	// PathMTU is the largest IP packet that the network carries: 1280 or more.
	// Zero means 1500.
	PathMTU int
	// WatchNetwork calls [Multiplexer.NetworkChanged] on waking from sleep
	// and, on Linux, when a link, address or route changes.
	WatchNetwork bool

	// Resolvers are the DNS servers for candidates' names. The default is the
	// system's upstream servers, as they were before the tunnel came up.
	Resolvers []netip.AddrPort
	// Lookup, if set, finds the addresses of a name in place of Resolvers. Its
	// queries are the app's to keep outside the tunnel, and to let through
	// the firewall. Calls may overlap.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	// StateDir, if set, keeps the last good DNS answers across restarts.
	StateDir string

	// Logger may be nil.
	Logger *slog.Logger
}

// A Multiplexer carries one peer's packets over the best path it can find. Its
// methods may run concurrently. No failure of a path ends it.
type Multiplexer struct {
	bypass      bypass.Hook
	onCommit    func(string, firewall.Endpoint)
	onCatalogue func([32]byte)
	walls       *firewall.Shared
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

	// The path whose data may skip the machine, in each direction.
	fastOut, fastIn atomic.Pointer[path]

	mu       sync.Mutex
	machine  machine
	timer    *time.Timer
	timerAt  time.Time
	sampleAt time.Time // when the fast paths close
}

// New returns a Multiplexer for the candidates, which are in order of
// preference and have distinct names. There must be at least one.
func New(candidates []transport.Candidate, o Options) (*Multiplexer, error) {
	o.PathMTU = cmp.Or(o.PathMTU, transport.DefaultPathMTU)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	switch {
	case o.ClientKey == transport.Key{}:
		return nil, errors.New("multiplexer: Options.ClientKey is required")
	case o.Mode > Aggregate:
		return nil, errors.New("multiplexer: Options.Mode is not one of the modes")
	case o.PathMTU < 1280 || o.PathMTU > 65535:
		return nil, errors.New("multiplexer: Options.PathMTU must be from 1280 to 65535")
	}
	walls := firewall.Share(o.Firewall)
	m := &Multiplexer{
		bypass:      o.Bypass,
		onCommit:    o.OnCommit,
		onCatalogue: o.OnCatalogue,
		walls:       walls,
		allow:       walls.Hook(),
		resolver: resolve.New(resolve.Options{
			Servers: o.Resolvers, Lookup: o.Lookup, StateDir: o.StateDir, Bypass: o.Bypass, Firewall: walls.Hook(), Logger: o.Logger,
		}),
		kick:      make(chan struct{}, 1),
		receiving: make(chan struct{}),
		machine: machine{
			log:       o.Logger,
			random:    control.NewRandom(),
			stagger:   max(cmp.Or(o.Stagger, 200*time.Millisecond), 0),
			clientMAC: wire.NewMAC1(o.ClientKey),
			pathMTU:   o.PathMTU,
			box:       control.ClientBox(o.Secret),
			join:      control.Message{Kind: control.Join, ClientKey: o.ClientKey, Mode: modesOnWire[o.Mode]},
		},
	}
	rand.Read(m.machine.join.Session[:])
	if o.Mode != Single {
		m.machine.bond.Bond = bond.New(modesOnWire[o.Mode], m.hand)
	}
	if o.ServerKey != (transport.Key{}) {
		m.machine.serverMAC = new(wire.NewMAC1(o.ServerKey))
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	if err := m.SetCandidates(candidates); err != nil {
		m.stop()
		return nil, err
	}
	m.workers.Go(m.work)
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
		err = m.machine.checkBondable(next)
	}
	if err != nil {
		return err
	}
	for _, c := range next {
		if c.host != "" {
			c.setAddrs(m.resolver.Remembered(c.host))
		}
	}
	if !m.enter() {
		return net.ErrClosed
	}
	defer m.leave()
	m.machine.setCandidates(next)
	return nil
}

// NetworkChanged makes the multiplexer check its path at once, and cuts any
// backoff short. Call it when the system reports a new network.
func (m *Multiplexer) NetworkChanged() {
	if m.enter() {
		defer m.leave()
		m.machine.networkChanged()
	}
}

// Endpoint returns the remote of the path in use, or the zero value.
func (m *Multiplexer) Endpoint() firewall.Endpoint { return m.Status().Endpoint }

// Overhead returns the largest among the candidates.
func (m *Multiplexer) Overhead() (overhead int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.machine.candidates {
		overhead = max(overhead, c.Overhead)
	}
	return overhead
}

// Close closes every path, and then empties the firewall's set. It may be
// called again.
func (m *Multiplexer) Close() error {
	m.mu.Lock()
	m.stop()
	m.machine.current = nil
	m.machine.stopRace()
	m.closeFastPaths()
	if m.timer != nil {
		m.timer.Stop()
	}
	m.mu.Unlock()
	m.workers.Wait()
	return nil
}

// enter locks the machine for an event, unless the multiplexer is closed.
func (m *Multiplexer) enter() bool {
	m.mu.Lock()
	if m.ctx.Err() != nil {
		m.mu.Unlock()
		return false
	}
	m.machine.now = time.Now()
	return true
}

// leave lets the machine react, and passes its wishes on.
func (m *Multiplexer) leave() {
	defer m.mu.Unlock()
	s := &m.machine
	s.advance()
	if s.after(m.sampleAt, 0) || s.doubt || s.changed {
		m.closeFastPaths()
	}
	if s.changed {
		s.changed = false
		select {
		case m.kick <- struct{}{}:
		default:
		}
	}
	// A timer that is set too early does no harm, and resetting one costs.
	if s.wake.IsZero() || m.timerAt.After(s.now) && !s.wake.Before(m.timerAt) {
		return
	}
	if m.timerAt = s.wake; m.timer == nil {
		m.timer = time.AfterFunc(s.wake.Sub(s.now), m.tick)
	} else {
		m.timer.Reset(s.wake.Sub(s.now))
	}
}

func (m *Multiplexer) tick() {
	if m.enter() {
		m.timerAt = time.Time{}
		m.leave()
	}
}
