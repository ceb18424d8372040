package multiplexer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/uplink"
	"github.com/wgmux/wgmux/transport"
)

// dialTimeout is less than linger, so that a dial's own error is what gets reported.
const dialTimeout = 10 * time.Second

// A worker carries out the selector's effects. It does all that may block or call
// the app, so that Send does neither.
type worker struct {
	*Multiplexer
	allowed   []firewall.Endpoint
	retry     <-chan time.Time // set while the firewall is in an unknown state
	catalogue *[sha256.Size]byte
	mtu       int
}

func (w *worker) run() {
	for {
		select {
		case <-w.kick:
		case <-w.retry:
		case <-w.ctx.Done():
			w.closeAndAllow(w.takeEffects()) //nolint:errcheck // logged, and nothing is left to dial
			return
		}
		w.carryOut(w.takeEffects())
	}
}

func (w *worker) takeEffects() effects {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.selector.takeEffects()
}

func (w *worker) carryOut(todo effects) {
	for _, host := range todo.lookUp {
		w.workers.Go(func() { w.lookUp(host) })
	}
	if todo.announce != nil && w.onCommit != nil {
		w.onCommit(todo.name, todo.announce.endpoint)
	}
	err := w.closeAndAllow(todo)
	for _, p := range todo.dial {
		if err != nil {
			w.fail(p, fmt.Errorf("firewall: %w", err))
		} else {
			w.startDial(p)
		}
	}
	for _, p := range todo.confirmed {
		w.workers.Go(func() { w.resolver.Confirm(p.candidate.host, p.endpoint.Addr.Addr()) })
	}
	if todo.mtu != w.mtu && w.onMTU != nil {
		w.mtu = todo.mtu
		w.onMTU(todo.mtu)
	}
	if todo.catalogue != w.catalogue && w.onCatalogue != nil {
		w.catalogue = todo.catalogue
		w.onCatalogue(*todo.catalogue)
	}
}

func (w *worker) closeAndAllow(todo effects) error {
	for _, p := range todo.close {
		closePath(p)
	}
	wasFailing := w.retry != nil
	if !wasFailing && slices.Equal(todo.allow, w.allowed) {
		return nil
	}
	w.allowed = todo.allow
	w.retry = nil
	err := w.allow(todo.allow)
	if err == nil {
		return nil
	}
	w.retry = time.After(time.Second)
	if !wasFailing {
		w.selector.log.Error("the firewall hook failed; dialling nothing until it works", "error", err)
	}
	return err
}

func (m *Multiplexer) lookUp(host string) {
	addrs, err := m.resolver.Lookup(m.ctx, host)
	m.report(func() { m.selector.resolved(host, addrs, err) })
}

func closePath(p *path) {
	if p.cancel == nil {
		return
	}
	p.cancel()
	<-p.dialled
	if p.link != nil {
		p.link.Close()
	}
}

func (m *Multiplexer) startDial(p *path) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p.dropped {
		return
	}
	spec := p.candidate.Candidate
	d := m.dialer(spec, p.endpoint.Addr, p.dialMTU)
	d.Handshake = func(_ context.Context, conn net.Conn) error {
		source := uplink.Source(conn)
		mtu := uplink.MTU(conn)
		m.report(func() { m.selector.socketOpened(p, source, mtu) })
		return nil
	}
	ctx, cancel := context.WithTimeout(m.ctx, dialTimeout)
	p.cancel = cancel
	p.dialled = make(chan struct{})
	m.readers.Go(func() {
		link, err := spec.Dial(ctx, d)
		cancel()
		if err != nil {
			close(p.dialled)
			m.fail(p, err)
			return
		}
		if p.isChain() {
			link = m.newChain(p, link, spec, d)
		}
		m.open(p, link)
		m.read(p)
	})
}

func (m *Multiplexer) dialer(spec transport.Candidate, to netip.AddrPort, pathMTU int) transport.Dialer {
	d := spec.Dialer(to, m.bypass)
	d.PathMTU = pathMTU
	if spec.Protocol == firewall.TCP && pathMTU < transport.DefaultPathMTU {
		d.Bypass = bypass.Join(d.Bypass, func(_ string, socket syscall.RawConn) error {
			uplink.LimitSegments(socket, uplink.SegmentSize(pathMTU, to.Addr()))
			return nil
		})
	}
	d.Logger = m.selector.log.With("candidate", spec.Name)
	d.Turn = func(ctx context.Context, serverName string) (func(), error) {
		isSent := net.ParseIP(serverName) == nil // a hello carries no address
		return m.turns.take(ctx, turnName(spec, serverName), isSent)
	}
	return d
}

func turnName(spec transport.Candidate, serverName string) string {
	return spec.Protocol.String() + " " + serverName
}

func (m *Multiplexer) open(p *path, link transport.ObfuscatedTransport) {
	defer close(p.dialled)
	m.mu.Lock()
	p.link = link // for closePath, even if the selector has stopped
	if m.ctx.Err() != nil {
		m.mu.Unlock()
		return
	}
	defer m.stepAndUnlock()
	m.selector.now = time.Now()
	m.selector.opened(p)
}

func (m *Multiplexer) fail(p *path, err error) {
	m.report(func() { m.selector.failed(p, err) })
}
