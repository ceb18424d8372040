package multiplexer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// A SidePath is a path beside those of the tunnel, for a connection test. The
// multiplexer neither uses it nor learns from it.
type SidePath struct {
	transport.ObfuscatedTransport
	mux     *Multiplexer
	id      uint32
	control bool
	ctx     context.Context // ends with the path

	mu      sync.Mutex
	waiting map[uint64]chan struct{} // by a join's sequence number
}

// SidePaths opens a path to each of c's addresses in turn, as a race would:
// with the multiplexer's resolver, firewall and bypass. It yields the error of
// a look-up or dial in place of a path. A path is closed when the loop goes on.
func (m *Multiplexer) SidePaths(ctx context.Context, c transport.Candidate) iter.Seq2[*SidePath, error] {
	return func(yield func(*SidePath, error) bool) {
		endpoints, err := m.endpointsOf(ctx, c)
		if err != nil {
			yield(nil, err)
		}
		for _, e := range endpoints {
			if !m.try(ctx, c, e, yield) {
				return
			}
		}
	}
}

func (m *Multiplexer) endpointsOf(ctx context.Context, spec transport.Candidate) ([]firewall.Endpoint, error) {
	if m.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	parsed, err := newCandidates([]transport.Candidate{spec})
	if err != nil {
		return nil, err
	}
	c := parsed[0]
	if c.host != "" {
		var addrs []netip.Addr
		addrs, err = m.resolver.Lookup(ctx, c.host)
		c.setAddrs(addrs)
	}
	return c.endpoints, err
}

func (m *Multiplexer) try(ctx context.Context, c transport.Candidate, to firewall.Endpoint, yield func(*SidePath, error) bool) bool {
	if err := m.lock(); err != nil {
		return yield(nil, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer context.AfterFunc(m.ctx, cancel)()
	session := &m.selector.session
	p := &SidePath{
		mux: m, id: session.newPathID(), control: session.reaches(c),
		ctx: ctx, waiting: map[uint64]chan struct{}{},
	}
	opened := make(chan error, 1)
	closed := make(chan struct{})
	m.workers.Go(func() { // so that Close leaves no socket, and no hole in the firewall
		defer close(closed)
		p.hold(c, to, opened)
	})
	m.stepAndUnlock()
	defer func() {
		cancel()
		<-closed
	}()
	if err := <-opened; err != nil {
		return yield(nil, err)
	}
	return yield(p, nil)
}

// hold keeps the path, and its place in the firewall, until p.ctx ends.
func (p *SidePath) hold(c transport.Candidate, to firewall.Endpoint, opened chan<- error) {
	m := p.mux
	allow := m.firewall.Hook()
	if err := allow([]firewall.Endpoint{to}); err != nil {
		opened <- fmt.Errorf("firewall: %w", err)
		return
	}
	defer func() {
		if err := allow(nil); err != nil {
			m.selector.log.Error("the firewall hook failed after a side path", "error", err)
		}
	}()
	ctx, cancel := context.WithTimeout(p.ctx, dialTimeout)
	defer cancel()
	link, err := c.Dial(ctx, m.dialer(c, to.Addr, m.selector.pathMTU))
	p.ObfuscatedTransport = link
	opened <- err
	if err == nil {
		<-p.ctx.Done()
		link.Close()
	}
}

// Receive delivers all but control messages. Probe needs it to be running.
func (p *SidePath) Receive(deliver func(packets [][]byte)) error {
	return p.ObfuscatedTransport.Receive(func(packets [][]byte) {
		packets = slices.DeleteFunc(packets, p.takeControl)
		if len(packets) > 0 {
			deliver(packets)
		}
	})
}

func (p *SidePath) takeControl(packet []byte) bool {
	if wire.Classify(packet) != wire.Control {
		return false
	}
	if ack, ok := p.mux.selector.session.open(packet, p.id); ok && ack.Kind == control.Ack {
		p.mu.Lock()
		defer p.mu.Unlock()
		if acked := p.waiting[ack.Acked]; acked != nil {
			close(acked)
			delete(p.waiting, ack.Acked)
		}
	}
	return true
}

// Probe sends one packet of about size bytes to a wgmux relay, and waits for an
// answer of about that size; above 1120 bytes both are exact. Calls may overlap.
// The relay answers only once WireGuard has answered this multiplexer or one of
// its side paths. Without a secret, or with [transport.Candidate.NoControl],
// the error is [errors.ErrUnsupported].
func (p *SidePath) Probe(ctx context.Context, size int) error {
	m := p.mux
	if !p.control {
		return errors.ErrUnsupported
	}
	if err := m.lock(); err != nil {
		return err
	}
	// It echoes no challenge, so the session's downlink stays where it is.
	join := m.selector.session.newJoin(p.id)
	m.stepAndUnlock()

	acked := make(chan struct{})
	p.mu.Lock()
	p.waiting[join.Seq] = acked
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiting, join.Seq)
	}()
	if err := p.Send([][]byte{m.selector.session.box.Seal(join, size)}); err != nil {
		return err
	}
	select {
	case <-acked:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-p.ctx.Done():
		return net.ErrClosed
	}
}
