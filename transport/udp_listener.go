package transport

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/udpio"
)

// Limits on the flows that a [Handshaker] keeps before they are accepted.
const (
	maxHandshaking   = 256
	handshakeTimeout = 10 * time.Second
)

// ListenUDP listens on a "host:port" address, where the host may be empty,
// and gives each client a codec. On Linux, replies leave from the address
// that the client contacted; elsewhere that takes a host.
func ListenUDP(address string, newCodec CodecMaker) (Listener, error) {
	conn, err := udpio.Listen(address)
	if err != nil {
		return nil, err
	}
	return &udpListener{conn: conn, newCodec: newCodec, flows: map[udpio.Peer]*udpServerFlow{}}, nil
}

type udpListener struct {
	conn     *udpio.Conn
	newCodec CodecMaker
	rejected atomic.Uint64

	mu          sync.Mutex
	flows       map[udpio.Peer]*udpServerFlow
	handshaking []*udpServerFlow // oldest first
}

type udpServerFlow struct {
	udpFlow
	listener *udpListener
	// Serve's goroutine writes these, under listener.mu.
	receiver Receiver
	deadline *time.Timer // set while handshaking
}

func (l *udpListener) Addr() netip.AddrPort { return l.conn.LocalAddr() }

// Rejected serves [RejectCounter].
func (l *udpListener) Rejected() uint64 { return l.rejected.Load() }

func (l *udpListener) Close() error {
	l.conn.Close()
	return nil
}

func (l *udpListener) Serve(accept Acceptor) error {
	var f *udpServerFlow // the last one used, which under load is often the next
	var decoded bool
	deliver := func(packets [][]byte) {
		decoded = true
		if f.receiver != nil {
			f.receiver.Deliver(packets)
		} else if receiver := accept(f.offered(), packets); receiver != nil {
			l.admit(f, receiver)
		}
	}
	receive := func(from udpio.Peer, datagrams [][]byte) {
		if f == nil || f.peer != from || f.closed.Load() {
			if f = l.flow(from); f == nil {
				return
			}
		}
		decoded = false
		if f.decode(datagrams, deliver); f.receiver == nil {
			if l.holdOrForget(f); !decoded && f.deadline == nil {
				l.rejected.Add(uint64(len(datagrams)))
			}
		}
	}
	err := l.conn.Receive(receive)
	for udpio.Rejected(err) { // Windows reports these on unconnected sockets too
		err = l.conn.Receive(receive)
	}
	l.mu.Lock()
	flows := slices.Collect(maps.Values(l.flows))
	l.mu.Unlock()
	for _, f := range flows {
		f.end()
	}
	return err
}

// flow returns the peer's flow, or a new one that is not yet in the table.
func (l *udpListener) flow(peer udpio.Peer) *udpServerFlow {
	l.mu.Lock()
	f := l.flows[peer]
	l.mu.Unlock()
	if f != nil {
		return f
	}
	f = &udpServerFlow{udpFlow: udpFlow{conn: l.conn, peer: peer}, listener: l}
	f.encoding.Lock() // see Fail
	defer f.encoding.Unlock()
	codec, err := l.newCodec(f)
	if err != nil {
		return nil
	}
	f.codec = codec
	return f
}

func (l *udpListener) admit(f *udpServerFlow, receiver Receiver) {
	l.mu.Lock()
	f.receiver = receiver
	l.stopHolding(f)
	closed := f.closed.Load()
	if !closed {
		l.flows[f.peer] = f
	}
	l.mu.Unlock()
	if closed {
		receiver.Closed()
	}
}

// holdOrForget deals with a flow that was not accepted.
func (l *udpListener) holdOrForget(f *udpServerFlow) {
	if f.deadline != nil {
		return
	}
	if h, ok := f.codec.(Handshaker); !ok || !h.Handshaking() {
		f.shut()
		return
	}
	var oldest *udpServerFlow
	l.mu.Lock()
	if len(l.handshaking) >= maxHandshaking {
		oldest = l.handshaking[0]
	}
	if !f.closed.Load() {
		l.flows[f.peer] = f
		l.handshaking = append(l.handshaking, f)
		f.deadline = time.AfterFunc(handshakeTimeout, f.end)
	}
	l.mu.Unlock()
	if oldest != nil {
		oldest.end()
	}
}

func (l *udpListener) stopHolding(f *udpServerFlow) {
	if f.deadline != nil {
		f.deadline.Stop()
		l.handshaking = slices.DeleteFunc(l.handshaking, func(other *udpServerFlow) bool { return other == f })
	}
}

// remove closes f, and returns its receiver if this call was the one that did.
func (l *udpListener) remove(f *udpServerFlow) Receiver {
	if !f.shut() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopHolding(f)
	if l.flows[f.peer] == f {
		delete(l.flows, f.peer)
	}
	return f.receiver
}

func (f *udpServerFlow) Send(packets [][]byte) error { return f.send(packets) }

// RemoteAddr serves [RemoteAddresser].
func (f *udpServerFlow) RemoteAddr() netip.AddrPort { return f.peer.Addr }

// offered returns f as a [ClientKeyUser] only if its codec is one, since a
// relay may have to search for that key.
func (f *udpServerFlow) offered() Flow {
	if user, ok := f.codec.(ClientKeyUser); ok {
		return struct {
			*udpServerFlow
			ClientKeyUser
		}{f, user}
	}
	return f
}

func (f *udpServerFlow) Close() error {
	f.listener.remove(f)
	return nil
}

func (f *udpServerFlow) end() {
	if receiver := f.listener.remove(f); receiver != nil {
		receiver.Closed()
	}
}

// Fail leaves the codec's goroutine, which may hold locks that Close needs,
// and waits out a CodecMaker that has not returned yet.
func (f *udpServerFlow) Fail(error) {
	go func() {
		f.encoding.Lock()
		made := f.codec != nil
		f.encoding.Unlock()
		if made {
			f.end()
		}
	}()
}
