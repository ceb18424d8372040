package quic

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/quicvarint"

	"github.com/wgmux/wgmux/internal/carrier/backlog"
	"github.com/wgmux/wgmux/transport"
)

// A tunnel is a CONNECT-UDP request that has a connection's datagrams to
// itself. Client and relay share it.
type tunnel struct {
	conn    *quicgo.Conn
	quarter uint64 // the request's stream ID over four
	// margin and maxRoom lower quic-go's idea of the largest datagram.
	margin, maxRoom int
	failure         atomic.Pointer[error]

	queue backlog.Queue
	// These belong to the queue's writer.
	splitter splitter
	holding  holding
}

func newTunnel(conn *quicgo.Conn, id quicgo.StreamID, pathMTU int) *tunnel {
	t := &tunnel{conn: conn, quarter: uint64(id / 4), maxRoom: packetSize(pathMTU, conn.RemoteAddr()) - packetOverhead}
	t.splitter.prefix = quicvarint.Append(nil, t.quarter)
	t.holding = newHolding(func() uint64 { return conn.ConnectionStats().BytesSent })
	return t
}

// watch ends the tunnel with its request. Capsules are skipped.
func (t *tunnel) watch(request io.Reader) {
	skip(request)
	// If the whole connection is ending, it soon has a better reason.
	select {
	case <-t.conn.Context().Done():
		_ = t.fail(explain(context.Cause(t.conn.Context())))
	case <-time.After(closeTimeout):
		_ = t.fail(errors.New("the other end closed the tunnel"))
	}
}

func (t *tunnel) Send(packets [][]byte) error {
	if failure := t.failure.Load(); failure != nil {
		return *failure
	}
	// quic-go waits whenever congestion control does, so a goroutine calls it.
	if writer := t.queue.Add(packets); writer {
		go t.drain()
	}
	return nil
}

// batches are borrowed, so that an idle tunnel holds no buffer.
var batches = sync.Pool{New: func() any { return new(transport.Batch) }}

func (t *tunnel) drain() {
	b := batches.Get().(*transport.Batch)
	defer batches.Put(b)
	var err error
	emit := func(datagram []byte) bool {
		t.holding.add(len(datagram))
		err = t.conn.SendDatagram(datagram)
		return err == nil
	}
	for t.queue.TakeSome(b, t.holding.wait(t.conn.Context().Done())) {
		scratch := b.Alloc(max(t.room(), 0))
		for _, p := range b.Packets {
			if t.splitter.split(p, scratch, emit) {
				continue
			}
			t.queue.Drop()
			// The limit falls when the peer changes address.
			if _, shrunk := errors.AsType[*quicgo.DatagramTooLargeError](err); err != nil && !shrunk {
				_ = t.fail(explain(err))
				return
			}
		}
	}
}

// oversize is never sent. Its refusal is the one way to learn quic-go's limit.
var oversize [1 << 16]byte

// room returns the size of the largest datagram, which grows with discovery.
func (t *tunnel) room() int {
	if refusal, ok := errors.AsType[*quicgo.DatagramTooLargeError](t.conn.SendDatagram(oversize[:])); ok {
		return min(int(refusal.MaxDatagramPayloadSize), t.maxRoom) - t.margin
	}
	return t.maxRoom // sending will fail, and say why
}

// RemoteAddr serves [transport.Flow].
func (t *tunnel) RemoteAddr() netip.AddrPort {
	addr, _ := netip.ParseAddrPort(t.conn.RemoteAddr().String())
	return addr
}

// Dropped serves [transport.DropCounter].
func (t *tunnel) Dropped() uint64 { return t.queue.Dropped() }

func (t *tunnel) Close() error {
	if closed := net.ErrClosed; t.failure.Swap(&closed) == nil {
		go hangUp(t.conn)
	}
	return nil
}

// fail ends the connection, and returns the first reason that was given.
func (t *tunnel) fail(err error) error {
	if first := t.failure.CompareAndSwap(nil, &err); first {
		go hangUp(t.conn) // which waits for the socket
	}
	return *t.failure.Load()
}

func hangUp(conn *quicgo.Conn) { _ = conn.CloseWithError(noError, "") }
