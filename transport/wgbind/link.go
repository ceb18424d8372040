package wgbind

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/transport"
)

const (
	// maxQueued bounds the packets that wait for a dial. The newest are kept.
	maxQueued = 32
	// redialDelay keeps a busy device from dialling for every packet.
	redialDelay = time.Second
)

// An opening is the time from one Open to the next Close.
type opening struct {
	bind    *Bind
	ctx     context.Context
	cancel  context.CancelFunc
	inbox   *inbox
	running sync.WaitGroup

	mu    sync.Mutex
	links map[netip.AddrPort]*link
}

// A link is one transport to one peer, from its dial to its end.
type link struct {
	ready atomic.Pointer[transport.ObfuscatedTransport] // nil before and after
	queue [][]byte                                      // under opening.mu
}

func newOpening(b *Bind) *opening {
	o := &opening{bind: b, links: map[netip.AddrPort]*link{}}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	o.inbox = newInbox(o.ctx.Done())
	return o
}

func (o *opening) close() {
	o.mu.Lock()
	o.cancel()
	o.mu.Unlock()
	o.running.Wait()
}

func (o *opening) send(to *endpoint, packets [][]byte) error {
	var t *transport.ObfuscatedTransport
	if l := to.link.Load(); l != nil {
		t = l.ready.Load()
	}
	if t == nil {
		var err error
		if t, err = o.findOrQueue(to, packets); t == nil {
			return err
		}
	}
	err := (*t).Send(packets)
	if err != nil {
		(*t).Close() // which ends run, so that the next packet dials again
	}
	return err
}

// findOrQueue returns the peer's transport, or keeps the packets until it has one.
func (o *opening) findOrQueue(to *endpoint, packets [][]byte) (*transport.ObfuscatedTransport, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	l := o.links[to.addr]
	if l == nil {
		l = new(link)
		o.links[to.addr] = l
		o.running.Go(func() { o.run(l, to) })
	}
	to.link.Store(l)
	if t := l.ready.Load(); t != nil {
		return t, nil
	}
	for _, p := range packets[max(0, len(packets)-maxQueued):] {
		l.queue = append(l.queue[max(0, len(l.queue)+1-maxQueued):], bytes.Clone(p))
	}
	return nil, nil
}

// run dials, and dials again for as long as packets are waiting.
func (o *opening) run(l *link, peer *endpoint) {
	for {
		pause := time.NewTimer(redialDelay)
		if err := o.dialAndReceive(l, peer); o.ctx.Err() == nil {
			o.bind.log.Warn("a peer's transport failed", "peer", peer.addr, "error", err)
		}
		select {
		case <-pause.C:
		case <-o.ctx.Done():
			return
		}
		o.mu.Lock()
		idle := len(l.queue) == 0
		if idle {
			delete(o.links, peer.addr)
		}
		o.mu.Unlock()
		if idle {
			return
		}
	}
}

func (o *opening) dialAndReceive(l *link, peer *endpoint) error {
	t, err := o.bind.dial(o.ctx, peer.addr, o.bind.marker.Hook())
	o.mu.Lock()
	queue := l.queue
	l.queue = nil
	if err == nil {
		err = t.Send(queue) // under the lock, so that nothing overtakes it
		l.ready.Store(&t)
		defer t.Close()
		defer l.ready.Store(nil)
	}
	o.mu.Unlock()
	if err != nil {
		return err
	}
	defer context.AfterFunc(o.ctx, func() { t.Close() })()
	return t.Receive(func(packets [][]byte) { o.inbox.deliver(peer, packets) })
}
