package inside

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/route"
)

const (
	dnsPort   = 53
	maxPacket = 1<<16 - 1
)

// ThroughInterface tests a tunnel that is up, by this machine's own network stack
// and firewall. No ping can leave by another interface.
func (t Tunnel) ThroughInterface(ctx context.Context, name string) []Check {
	if checks := t.checkConfig(); checks != nil {
		return checks
	}
	own := t.own().Addr()
	kind := "ip4:1"
	if own.Is6() {
		kind = "ip6:58"
	}
	bound := net.ListenConfig{Control: func(network, _ string, raw syscall.RawConn) error { return bypass.Interface(name)(network, raw) }}
	socket, err := bound.ListenPacket(ctx, kind, own.String())
	if err != nil {
		return Untested(fmt.Errorf("opening a socket for pings, which needs root: %w", err))
	}
	defer socket.Close()
	return t.examine(ctx, &hostNetwork{name: name, socket: socket, buffer: make([]byte, maxPacket)})
}

type hostNetwork struct {
	name   string
	socket net.PacketConn
	buffer []byte
}

func (n *hostNetwork) ping(to netip.Addr, hops int, request []byte) error {
	setHops := ipv4.NewPacketConn(n.socket).SetTTL
	if to.Is6() {
		setHops = ipv6.NewPacketConn(n.socket).SetHopLimit
	}
	if err := setHops(hops); err != nil {
		return err
	}
	_, err := n.socket.WriteTo(request, &net.IPAddr{IP: to.AsSlice()})
	return err
}

func (n *hostNetwork) receive(deadline time.Time) (netip.Addr, []byte, error) {
	if err := n.socket.SetReadDeadline(deadline); err != nil {
		return netip.Addr{}, nil, err
	}
	size, source, err := n.socket.ReadFrom(n.buffer)
	if err != nil {
		return netip.Addr{}, nil, err
	}
	from, _ := netip.AddrFromSlice(source.(*net.IPAddr).IP)
	return from.Unmap(), n.buffer[:size], nil
}

// ask goes the way that any program's query does.
func (n *hostNetwork) ask(server netip.Addr, query []byte, deadline time.Time) ([]byte, error) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(server, dnsPort)))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_, err = conn.Write(query)
	if err := errors.Join(err, conn.SetReadDeadline(deadline)); err != nil {
		return nil, err
	}
	size, err := conn.Read(n.buffer)
	return n.buffer[:size], err
}

func (n *hostNetwork) routes(addr netip.Addr) bool {
	exit, err := route.Device(firewall.Endpoint{Addr: netip.AddrPortFrom(addr, dnsPort)}, 0)
	return exit == n.name || errors.Is(err, errors.ErrUnsupported)
}
