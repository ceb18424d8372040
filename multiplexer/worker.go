package multiplexer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/transport"
)

// dialTimeout is less than linger, so that a dial's own error is what gets reported.
const dialTimeout = 10 * time.Second

// chores are what the machine wants done, in this order. The order keeps the
// firewall at least as wide as the open sockets.
type chores struct {
	announce  *path
	name      string // of its candidate
	close     []*path
	allow     []firewall.Endpoint
	dial      []*path
	catalogue *[32]byte
}

// work does all that may block or call the app, so that Send does neither.
func (m *Multiplexer) work() {
	var (
		allowed   []firewall.Endpoint
		catalogue *[32]byte
		retry     <-chan time.Time // set while the firewall is in an unknown state
	)
	for last := false; !last; {
		select {
		case <-m.kick:
		case <-retry:
		case <-m.ctx.Done():
			last = true
		}
		todo := m.takeChores()
		if p := todo.announce; p != nil && m.onCommit != nil && !last {
			m.onCommit(todo.name, p.endpoint)
		}
		for _, p := range todo.close {
			closePath(p)
		}
		var err error
		if retry != nil || !slices.Equal(todo.allow, allowed) {
			if err = m.allow(todo.allow); err != nil && retry == nil {
				m.machine.log.Error("the firewall hook failed; dialling nothing until it works", "error", err)
			}
			if allowed, retry = todo.allow, nil; err != nil {
				retry = time.After(time.Second)
			}
		}
		for _, p := range todo.dial {
			if err != nil {
				m.fail(p, fmt.Errorf("firewall: %w", err))
			} else {
				m.startDial(p)
			}
		}
		if todo.catalogue != catalogue && m.onCatalogue != nil && !last {
			catalogue = todo.catalogue
			m.onCatalogue(*catalogue)
		}
	}
}

func (m *Multiplexer) takeChores() chores {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &m.machine
	todo := chores{announce: s.announced, close: s.closing, allow: s.allowed(), catalogue: s.catalogue}
	if s.announced != nil {
		todo.name = s.announced.candidate.Name
	}
	s.announced, s.closing = nil, nil
	for _, p := range s.paths {
		if p.cancel == nil {
			todo.dial = append(todo.dial, p)
		}
	}
	for _, c := range s.candidates {
		if c.lookup == wanted && m.ctx.Err() == nil {
			c.lookup = started
			m.workers.Go(func() { m.lookUp(c) })
		}
	}
	return todo
}

func (m *Multiplexer) lookUp(c *candidate) {
	addrs, err := m.resolver.Lookup(m.ctx, c.host)
	if m.enter() {
		defer m.leave()
		m.machine.resolved(c, addrs, err)
	}
}

func closePath(p *path) {
	if p.cancel == nil {
		return
	}
	p.cancel()
	if <-p.dialled; p.link != nil {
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
	d := m.dialer(spec, p.endpoint.Addr)
	ctx, cancel := context.WithTimeout(m.ctx, dialTimeout)
	p.cancel, p.dialled = cancel, make(chan struct{})
	m.readers.Go(func() {
		link, err := spec.Dial(ctx, d)
		if cancel(); err != nil {
			close(p.dialled)
			m.fail(p, err)
			return
		}
		m.open(p, link)
		m.read(p)
	})
}

func (m *Multiplexer) dialer(spec transport.Candidate, to netip.AddrPort) transport.Dialer {
	d := spec.Dialer(to, m.bypass)
	d.PathMTU, d.Logger = m.machine.pathMTU, m.machine.log.With("candidate", spec.Name)
	d.Turn = func(ctx context.Context, serverName string) (func(), error) {
		return m.turns.take(ctx, spec.Protocol.String()+" "+serverName)
	}
	return d
}

func (m *Multiplexer) open(p *path, link transport.ObfuscatedTransport) {
	defer close(p.dialled)
	if !m.enter() {
		p.link = link // for closePath; the machine has stopped
		return
	}
	defer m.leave()
	p.link = link
	m.machine.opened(p)
}

// turns lets one TLS handshake for each server name be in flight.
type turns struct {
	mu    sync.Mutex
	taken map[string]chan struct{} // closed when that turn ends
}

func (t *turns) take(ctx context.Context, name string) (done func(), err error) {
	for {
		t.mu.Lock()
		ended, busy := t.taken[name]
		if !busy {
			if t.taken == nil {
				t.taken = map[string]chan struct{}{}
			}
			ended = make(chan struct{})
			t.taken[name] = ended
		}
		t.mu.Unlock()
		if !busy {
			return sync.OnceFunc(func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.taken, name)
				close(ended)
			}), nil
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for another TLS handshake: %w", ctx.Err())
		}
	}
}
