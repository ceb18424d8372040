package transporttest

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/transport"
)

// A Port is a server's address in memory. It behaves like UDP but opens no
// socket, so it runs in virtual time under [testing/synctest].
type Port struct {
	addr     netip.AddrPort
	paths    atomic.Int64
	fate     atomic.Pointer[Fate]
	listener atomic.Pointer[memoryListener]
}

// A Fate decides what the network does with a packet on the port's nth path,
// counted from 1. It may run concurrently. Packets never overtake each other.
type Fate func(path int, up bool, packet []byte) (delay time.Duration, arrives bool)

// NewPort returns a port on which everything arrives at once.
func NewPort(addr netip.AddrPort) *Port {
	p := &Port{addr: addr}
	p.SetFate(func(int, bool, []byte) (time.Duration, bool) { return 0, true })
	return p
}

// SetFate changes the network.
func (p *Port) SetFate(f Fate) { p.fate.Store(&f) }

// Candidate returns what dials the port.
func (p *Port) Candidate(name string) transport.Candidate {
	dial := func(ctx context.Context, _ transport.Dialer) (transport.ObfuscatedTransport, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return &memoryPath{queue: newQueue(), port: p, n: int(p.paths.Add(1))}, nil
	}
	return transport.Candidate{Name: name, Address: p.addr.String(), Dial: dial}
}

// Listen returns a listener that takes the port over. Paths outlive it, as UDP
// flows outlive a server's restart.
func (p *Port) Listen() transport.Listener {
	l := &memoryListener{queue: newQueue(), addr: p.addr}
	p.listener.Store(l)
	return l
}

// A queue holds packets until they are due.
type queue struct {
	packets chan queued
	closed  chan struct{}
	once    sync.Once
}

type queued struct {
	due    time.Time
	path   *memoryPath
	packet []byte
}

func newQueue() *queue { return &queue{packets: make(chan queued, 1024), closed: make(chan struct{})} }

func (q *queue) put(path *memoryPath, up bool, packets [][]byte) {
	for _, p := range packets {
		if delay, arrives := (*path.port.fate.Load())(path.n, up, p); arrives {
			select {
			case q.packets <- queued{time.Now().Add(delay), path, bytes.Clone(p)}:
			default:
			}
		}
	}
}

func (q *queue) drain(deliver func(queued)) error {
	for !q.isClosed() {
		select {
		case <-q.closed:
		case next := <-q.packets:
			// Under synctest and -race, Go 1.26 can crash on a timer that is already due.
			if wait := time.Until(next.due); wait > 0 {
				select {
				case <-q.closed:
					return net.ErrClosed
				case <-time.After(wait):
				}
			}
			deliver(next)
		}
	}
	return net.ErrClosed
}

func (q *queue) isClosed() bool {
	select {
	case <-q.closed:
		return true
	default:
		return false
	}
}

func (q *queue) Close() error {
	q.once.Do(func() { close(q.closed) })
	return nil
}

type memoryPath struct {
	*queue
	port *Port
	n    int
}

func (p *memoryPath) Send(packets [][]byte) error {
	if p.isClosed() {
		return net.ErrClosed
	}
	if l := p.port.listener.Load(); l != nil {
		l.put(p, true, packets)
	}
	return nil
}

func (p *memoryPath) Receive(deliver func([][]byte)) error {
	return p.drain(func(q queued) { deliver([][]byte{q.packet}) })
}

func (p *memoryPath) Endpoint() firewall.Endpoint { return firewall.Endpoint{Addr: p.port.addr} }

func (*memoryPath) Overhead() int { return 0 }

type memoryListener struct {
	*queue
	addr netip.AddrPort
}

type memoryFlow struct {
	path     *memoryPath
	receiver transport.Receiver
	closed   atomic.Bool
}

func (l *memoryListener) Addr() netip.AddrPort { return l.addr }

func (l *memoryListener) Serve(accept transport.Acceptor) error {
	flows := map[*memoryPath]*memoryFlow{}
	err := l.drain(func(q queued) {
		if f := flows[q.path]; f != nil && !f.closed.Load() {
			f.receiver.Deliver([][]byte{q.packet})
			return
		}
		f := &memoryFlow{path: q.path}
		f.receiver = accept(f, [][]byte{q.packet})
		if f.receiver != nil {
			flows[q.path] = f
		}
	})
	for _, f := range flows {
		if already := f.closed.Swap(true); !already {
			f.receiver.Closed()
		}
	}
	return err
}

func (f *memoryFlow) Send(packets [][]byte) error {
	if f.closed.Load() {
		return net.ErrClosed
	}
	f.path.put(f.path, false, packets)
	return nil
}

func (*memoryFlow) RemoteAddr() netip.AddrPort { return netip.AddrPort{} }

func (f *memoryFlow) Close() error {
	f.closed.Store(true)
	return nil
}
