package transport

import (
	"maps"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/carrier/udpio"
)

// Limits on the flows that a [Handshaker] keeps before they are accepted.
const (
	maxHandshaking   = 256
	handshakeTimeout = 10 * time.Second
)

// maxSockets is the most that one listener reads in parallel.
const maxSockets = 16

// ListenUDP serves WireGuard as it is, in the way of [ListenCodec].
func ListenUDP(address string) (Listener, error) { return ListenCodec(address, newPlain) }

// ListenCodec listens on a "host:port" address, where the host may be empty,
// and gives each client a codec. On Linux, clients are spread over the
// processors, and replies leave from the address that the client contacted;
// elsewhere that takes a host.
func ListenCodec(address string, newCodec CodecMaker) (Listener, error) {
	conns, err := udpio.ListenGroup(address, min(runtime.NumCPU(), maxSockets))
	if err != nil {
		return nil, err
	}
	return &udpListener{conns: conns, newCodec: newCodec, flows: map[flowKey]*udpServerFlow{}}, nil
}

type udpListener struct {
	conns    []*udpio.Conn
	newCodec CodecMaker
	rejected atomic.Uint64

	mu          sync.Mutex
	flows       map[flowKey]*udpServerFlow
	handshaking fair.Queue[*udpServerFlow]
}

// A flowKey has the socket in it, so that only one goroutine ever reads a flow.
type flowKey struct {
	conn *udpio.Conn
	peer udpio.Peer
}

type udpServerFlow struct {
	udpFlow
	listener *udpListener
	// Its socket's goroutine writes these, under listener.mu.
	receiver Receiver
	deadline *time.Timer // set while handshaking
}

func (l *udpListener) Addr() netip.AddrPort { return l.conns[0].LocalAddr() }

// Rejected serves [RejectCounter].
func (l *udpListener) Rejected() uint64 { return l.rejected.Load() }

// Sockets serves [SocketOwner].
func (l *udpListener) Sockets() (sockets []syscall.Conn) {
	for _, conn := range l.conns {
		sockets = append(sockets, conn)
	}
	return sockets
}

func (l *udpListener) Close() error {
	for _, conn := range l.conns {
		conn.Close()
	}
	return nil
}

func (l *udpListener) Serve(accept Acceptor) error {
	ended := make(chan error)
	for _, conn := range l.conns {
		go func() { ended <- l.read(conn, accept) }()
	}
	err := <-ended
	l.Close()
	for range l.conns[1:] {
		<-ended
	}
	l.mu.Lock()
	flows := slices.Collect(maps.Values(l.flows))
	l.mu.Unlock()
	for _, f := range flows {
		f.end()
	}
	return err
}

func (l *udpListener) read(conn *udpio.Conn, accept Acceptor) error {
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
			f = l.flow(flowKey{conn, from})
			if f == nil {
				return
			}
		}
		decoded = false
		f.decode(datagrams, deliver)
		if f.receiver == nil {
			l.holdOrForget(f)
			if !decoded && f.deadline == nil {
				l.rejected.Add(uint64(len(datagrams)))
			}
		}
	}
	err := conn.Receive(receive)
	for udpio.Rejected(err) { // Windows reports these on unconnected sockets too
		err = conn.Receive(receive)
	}
	return err
}

// flow returns the peer's flow, or a new one that is not yet in the table.
func (l *udpListener) flow(key flowKey) *udpServerFlow {
	l.mu.Lock()
	f := l.flows[key]
	l.mu.Unlock()
	if f != nil {
		return f
	}
	f = &udpServerFlow{udpFlow: udpFlow{conn: key.conn, peer: key.peer}, listener: l}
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
		l.flows[f.key()] = f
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
	var payer *udpServerFlow
	l.mu.Lock()
	if !f.closed.Load() {
		l.flows[f.key()] = f
		l.handshaking.Add(f, 0, fair.From(f.peer.Addr.Addr()))
		f.deadline = time.AfterFunc(handshakeTimeout, f.end)
	}
	if l.handshaking.Len() > maxHandshaking {
		payer = l.handshaking.Payer()
	}
	l.mu.Unlock()
	if payer != nil {
		payer.end()
	}
}

func (l *udpListener) stopHolding(f *udpServerFlow) {
	if f.deadline != nil {
		f.deadline.Stop()
		l.handshaking.Remove(f)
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
	if l.flows[f.key()] == f {
		delete(l.flows, f.key())
	}
	return f.receiver
}

func (f *udpServerFlow) key() flowKey { return flowKey{f.conn, f.peer} }

func (f *udpServerFlow) Send(packets [][]byte) error { return f.send(packets) }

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
