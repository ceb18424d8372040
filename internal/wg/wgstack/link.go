package wgstack

import (
	"bytes"
	"context"
	"os"
	"sync"
	"sync/atomic"

	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/tun"
	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
)

// queueDepth is how many packets may wait for WireGuard. Further ones are dropped.
const queueDepth = 2048

// A link is the TUN device between WireGuard and a [Stack]. Unlike that of
// wireguard-go's netstack, it moves batches, changes its MTU, has a tap, and
// may be closed while packets flow.
type link struct {
	queue *channel.Endpoint
	tap   atomic.Pointer[func([]byte)]

	mu     sync.Mutex
	events chan tun.Event
	closed bool
}

func newLink(mtu int) *link {
	return &link{queue: channel.New(queueDepth, uint32(mtu), ""), events: make(chan tun.Event, 1)}
}

func (*link) File() *os.File             { return nil }
func (*link) Name() (string, error)      { return "stack", nil }
func (*link) BatchSize() int             { return conn.IdealBatchSize }
func (l *link) MTU() (int, error)        { return int(l.queue.MTU()), nil }
func (l *link) Events() <-chan tun.Event { return l.events }

func (l *link) Read(buffers [][]byte, sizes []int, offset int) (int, error) {
	packet := l.queue.ReadContext(context.Background())
	if packet == nil {
		return 0, os.ErrClosed
	}
	n := 0
	for packet != nil {
		sizes[n] = 0
		for _, part := range packet.AsSlices() {
			sizes[n] += copy(buffers[n][offset+sizes[n]:], part)
		}
		packet.DecRef()
		n++
		if n == len(buffers) {
			break
		}
		packet = l.queue.Read()
	}
	return n, nil
}

// Write relies on WireGuard, which passes on only packets with a whole IP header.
func (l *link) Write(buffers [][]byte, offset int) (int, error) {
	tap := l.tap.Load()
	for _, b := range buffers {
		data := b[offset:]
		family := header.IPv4ProtocolNumber
		protocol := header.IPv4(data).Protocol()
		if header.IPVersion(data) == header.IPv6Version {
			family = header.IPv6ProtocolNumber
			protocol = header.IPv6(data).NextHeader()
		}
		if tap != nil && protocol != uint8(header.TCPProtocolNumber) {
			(*tap)(bytes.Clone(data))
		}
		packet := newPacket(data)
		l.queue.InjectInbound(family, packet)
		packet.DecRef()
	}
	return len(buffers), nil
}

func newPacket(data []byte) *stack.PacketBuffer {
	return stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(data)})
}

func (l *link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.closed = true
		l.queue.Close()
		close(l.events)
	}
	return nil
}

// MTU returns the size of the largest packet that the stack sends.
func (s *Stack) MTU() int { return int(s.link.queue.MTU()) }

// SetMTU changes that, for new connections.
func (s *Stack) SetMTU(mtu int) {
	l := s.link
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue.SetMTU(uint32(mtu))
	if !l.closed && len(l.events) == 0 {
		l.events <- tun.EventMTUUpdate // WireGuard pads packets up to it
	}
}

// Tap hands see a copy of each arriving packet that is not TCP, until stop is
// called. See must not wait. There is one tap at a time.
func (s *Stack) Tap(see func(packet []byte)) (stop func()) {
	s.link.tap.Store(&see)
	return func() { s.link.tap.Store(nil) }
}

// Inject sends a whole IP packet into the tunnel.
func (s *Stack) Inject(packet []byte) {
	var list stack.PacketBufferList
	list.PushBack(newPacket(packet))
	_, _ = s.link.queue.WritePackets(list) // a full queue drops it, as any other
	list.DecRef()
}
