package transport

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"syscall"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
)

// A Candidate is a transport that can be dialled.
type Candidate struct {
	// Name is shown in logs and status, so it must hold no secret. wgmux's
	// transports start with their URL, and the caller may change it.
	Name string
	// Address is the remote's "host:port". The host may be a name.
	Address string
	// LastPort, if above Address's port, ends a range of ports that all lead to
	// the remote. A multiplexer dials any of them, and hops among them.
	LastPort uint16
	// Protocol is that of the transport's sockets. The zero value is UDP.
	Protocol firewall.Protocol
	// Device, if set, pins the socket to a network interface.
	Device string
	// Priority orders candidates, lowest first. Where several paths are used at
	// once, one with a higher number waits until all with a lower one are gone.
	Priority int
	// Overhead is what the dialled transport's Overhead will return. Over TCP
	// that is 24, for a header with timestamps, plus the framing.
	Overhead int
	// ControlOverhead is how much more a control message grows than data of its
	// size does. A probe of the MTU is that much shorter. It is usually zero.
	ControlOverhead int
	// NoControl keeps control messages off this candidate, for a server that
	// is not a wgmux relay.
	NoControl bool
	// PublicOnly has a multiplexer pass over the host's loopback, private and
	// local addresses, for a name that the user has not chosen.
	PublicOnly bool
	// Dial opens a path through sockets from d, and opens no others.
	// The context bounds the dial, not the path. Dials may run concurrently.
	Dial func(ctx context.Context, d Dialer) (ObfuscatedTransport, error)
}

// Connect dials c by itself, without a multiplexer, so its address must be an
// IP address. The hook may be nil.
func (c Candidate) Connect(ctx context.Context, hook bypass.Hook) (ObfuscatedTransport, error) {
	addr, err := netip.ParseAddrPort(c.Address)
	if err != nil {
		return nil, fmt.Errorf("%s: only a multiplexer looks names up; give an IP address and a port: %w", c.Name, err)
	}
	return c.Dial(ctx, c.Dialer(addr, hook))
}

// Dialer returns the Dialer that reaches c at addr, through hook, which may be
// nil. Most callers want a multiplexer or [Candidate.Connect] instead.
func (c Candidate) Dialer(addr netip.AddrPort, hook bypass.Hook) Dialer {
	if c.Device != "" {
		hook = bypass.Join(hook, bypass.Interface(c.Device))
	}
	return Dialer{
		Endpoint: firewall.Endpoint{Addr: addr, Protocol: c.Protocol},
		Bypass:   hook,
		PathMTU:  DefaultPathMTU,
		Logger:   slog.New(slog.DiscardHandler),
		Turn:     func(context.Context, string) (func(), error) { return func() {}, nil },
	}
}

// A Dialer gives a candidate its socket. Its owner has chosen the address and
// opened the firewall, so no transport can forget to. Get one from
// [Candidate.Dialer], which fills every field but Handshake.
type Dialer struct {
	// Endpoint is where the socket leads.
	Endpoint firewall.Endpoint
	// Bypass sees the socket before its first packet.
	Bypass bypass.Hook
	// PathMTU is the size of the largest IP packet that the path carries.
	PathMTU int
	// Logger takes the transport's messages.
	Logger *slog.Logger
	// Turn waits until no other dial to this protocol is in a TLS handshake
	// with serverName, and fewer than three have just begun one, since some
	// filters block on a burst of those. Call done when the handshake ends, or
	// after 400 ms, lest a stall hold others up.
	Turn func(ctx context.Context, serverName string) (done func(), err error)
	// Handshake, if set, has the connection before Dial returns it, as a proxy
	// at Endpoint needs. It must read nothing that is meant for the transport.
	Handshake func(ctx context.Context, conn net.Conn) error
}

// An aimedSocket tells a hook that asks where the socket is to lead.
type aimedSocket struct {
	syscall.RawConn
	remote netip.AddrPort
}

func (s aimedSocket) Remote() netip.AddrPort { return s.remote }

// Dial returns a [*net.UDPConn] or [*net.TCPConn] connected to d.Endpoint,
// from a new source port.
func (d Dialer) Dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{
		KeepAlive: -1, // a fixed beat would mark the connection
		Control: func(network, _ string, socket syscall.RawConn) error {
			if d.Bypass == nil {
				return nil
			}
			if err := d.Bypass(network, aimedSocket{socket, d.Endpoint.Addr}); err != nil {
				return fmt.Errorf("bypass: %w", err)
			}
			return nil
		},
	}
	conn, err := dialer.DialContext(ctx, d.Endpoint.Protocol.String(), d.Endpoint.Addr.String())
	if err != nil || d.Handshake == nil {
		return conn, err
	}
	if err := d.Handshake(ctx, conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
