// Package wgbind puts transports under an unmodified wireguard-go device, as
// its [conn.Bind]. No loopback socket is involved.
//
// A peer's configured endpoint only names the peer: the Bind asks for one
// transport for each such address, and reports that address as the source of
// whatever the transport receives. The device can reach only peers that have
// an endpoint, and listens on no port.
//
// A [Dial] runs after the device has started, so its error reaches only
// [Options.Logger]. Give one.
//
// The device does not tell its Bind when a peer is removed or given another
// endpoint. Call its BindUpdate then, which closes every transport and keeps
// the keys; those still needed are dialled again.
package wgbind

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"golang.zx2c4.com/wireguard/conn"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/host/marker"
	"github.com/wgmux/wgmux/transport"
)

// A Dial returns a new transport, usually a multiplexer, for the peer with the
// given endpoint. It must pass hook to every socket: that is how the device's
// firewall mark reaches them.
//
// It runs on a goroutine of its own when the device first sends to that peer,
// and again after the transport has broken or the device has been down. The
// Bind closes what it returns. It must heed ctx, and neither it nor that
// transport's Close may wait for the device, which is locked while it closes
// its Bind.
type Dial func(ctx context.Context, peer netip.AddrPort, hook bypass.Hook) (transport.ObfuscatedTransport, error)

// Options configure a [Bind].
type Options struct {
	// Logger hears why a peer's transport failed. It may be nil.
	Logger *slog.Logger
}

// A Bind is a [conn.Bind] over transports.
type Bind struct {
	dial   Dial
	log    *slog.Logger
	marker marker.Marker

	mu   sync.Mutex              // orders Open and Close
	open atomic.Pointer[opening] // nil while closed
}

var _ conn.Bind = (*Bind)(nil)

// New returns a Bind for device.NewDevice.
func New(dial Dial, o Options) *Bind {
	return &Bind{dial: dial, log: cmp.Or(o.Logger, slog.New(slog.DiscardHandler))}
}

// Open starts to receive. It returns port as it is, and opens no socket.
func (b *Bind) Open(port uint16) ([]conn.ReceiveFunc, uint16, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open.Load() != nil {
		return nil, 0, conn.ErrBindAlreadyOpen
	}
	o := newOpening(b)
	b.open.Store(o)
	return []conn.ReceiveFunc{o.inbox.receive}, port, nil
}

// Close closes every transport. The Bind can be opened again.
func (b *Bind) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if o := b.open.Swap(nil); o != nil {
		o.close()
	}
	return nil
}

// Send passes packets to the peer's transport. It never waits for a dial.
func (b *Bind) Send(packets [][]byte, to conn.Endpoint) error {
	e, ok := to.(*endpoint)
	if !ok {
		return conn.ErrWrongEndpointType
	}
	o := b.open.Load()
	if o == nil {
		return net.ErrClosed
	}
	return o.send(e, packets)
}

// SetMark sets the firewall mark of present and future sockets.
func (b *Bind) SetMark(mark uint32) error { return b.marker.Set(mark) }

// BatchSize returns the most packets that one receive returns.
func (*Bind) BatchSize() int { return batchSize }

// ParseEndpoint takes an IP address and a port.
func (*Bind) ParseEndpoint(s string) (conn.Endpoint, error) {
	addr, err := netip.ParseAddrPort(s)
	if err != nil {
		return nil, err
	}
	return &endpoint{addr: netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())}, nil
}

// An endpoint outlives Close and Open, so its link is only a hint.
type endpoint struct {
	addr netip.AddrPort
	link atomic.Pointer[link]
}

func (*endpoint) ClearSrc()             {}
func (*endpoint) SrcToString() string   { return "" }
func (*endpoint) SrcIP() netip.Addr     { return netip.Addr{} }
func (e *endpoint) DstToString() string { return e.addr.String() }
func (e *endpoint) DstIP() netip.Addr   { return e.addr.Addr() }

func (e *endpoint) DstToBytes() []byte {
	b, _ := e.addr.MarshalBinary() // never fails
	return b
}
