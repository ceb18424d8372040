package transport

import (
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/carrier/udpio"
)

// A udpFlow is a codec between a socket and one peer. Client and relay share it.
type udpFlow struct {
	conn  *udpio.Conn
	peer  udpio.Peer
	codec Codec

	encoding sync.Mutex
	dropped  atomic.Uint64
	closed   atomic.Bool
}

func (f *udpFlow) send(packets [][]byte) error {
	if f.closed.Load() {
		return net.ErrClosed
	}
	b := borrowBatch(packets)
	defer batches.Put(b)
	f.encoding.Lock()
	f.codec.Encode(b)
	f.encoding.Unlock()
	return f.write(b.Packets)
}

func (f *udpFlow) write(datagrams [][]byte) error {
	dropped, err := f.conn.Send(f.peer, datagrams)
	if dropped > 0 {
		f.dropped.Add(uint64(dropped))
	}
	return err
}

// Write serves [Wire]. A broken socket shows in the next Send or Receive.
func (f *udpFlow) Write(datagrams [][]byte) {
	if !f.closed.Load() {
		_ = f.write(datagrams)
	}
}

// Dropped serves [DropCounter].
func (f *udpFlow) Dropped() uint64 { return f.dropped.Load() }

// decode calls deliver if any of the datagrams decodes.
func (f *udpFlow) decode(datagrams [][]byte, deliver func([][]byte)) {
	b := borrowBatch(datagrams)
	defer batches.Put(b)
	f.codec.Decode(b)
	if len(b.Packets) > 0 {
		deliver(b.Packets)
	}
}

// shut ends the flow, and reports whether this call was the one that did.
func (f *udpFlow) shut() bool {
	if f.closed.Swap(true) {
		return false
	}
	if closer, ok := f.codec.(io.Closer); ok {
		closer.Close()
	}
	return true
}
