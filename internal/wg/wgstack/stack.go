package wgstack

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/device"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"

	"github.com/wgmux/wgmux/transport"
)

const nic = 1

// A Config is that of a WireGuard client with one peer.
type Config struct {
	Private, Preshared transport.Secret
	Peer               transport.Key
	Addresses          []netip.Prefix
	AllowedIPs         []netip.Prefix
	DNS                []netip.Addr
	MTU                int
	Keepalive          uint16 // in seconds
}

// Reaches reports whether packets to addr enter the tunnel.
func (c Config) Reaches(addr netip.Addr) bool {
	sameFamily := func(own netip.Prefix) bool { return own.Addr().Is4() == addr.Is4() }
	allows := func(allowed netip.Prefix) bool { return allowed.Contains(addr) }
	remote := !addr.IsLoopback() && !addr.IsUnspecified()
	return remote && slices.ContainsFunc(c.Addresses, sameFamily) && slices.ContainsFunc(c.AllowedIPs, allows)
}

// A Stack is a WireGuard client, with TCP, UDP and name look-ups on top. It
// has no way out but its Bind.
type Stack struct {
	config Config
	link   *link
	ip     *stack.Stack
	device *device.Device
	names  nameCache
}

// Start brings a stack up, on a Bind that knows the way to the peer.
func Start(c Config, bind conn.Bind) (*Stack, error) {
	s := newStack(c)
	s.device = device.NewDevice(s.link, bind, device.NewLogger(device.LogLevelSilent, ""))
	err := s.setUpIP()
	if err == nil {
		err = s.setUpWireGuard()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func newStack(c Config) *Stack {
	s := &Stack{config: c, link: newLink(c.MTU)}
	s.ip = stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol, ipv6.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
	})
	return s
}

func (s *Stack) setUpIP() error {
	if err := s.ip.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPSACKEnabled(true))); err != nil {
		return fmt.Errorf("setting TCP up: %v", err)
	}
	// With RACK, gVisor can be left with lost segments and no timer, and never sends them again.
	if err := s.ip.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPRecovery(0))); err != nil {
		return fmt.Errorf("turning RACK off: %v", err)
	}
	if err := s.ip.CreateNIC(nic, s.link.queue); err != nil {
		return fmt.Errorf("setting the network stack up: %v", err)
	}
	for _, own := range s.config.Addresses {
		address := tcpip.ProtocolAddress{Protocol: familyOf(own.Addr()), AddressWithPrefix: tcpip.AddrFromSlice(own.Addr().AsSlice()).WithPrefix()}
		if err := s.ip.AddProtocolAddress(nic, address, stack.AddressProperties{}); err != nil {
			return fmt.Errorf("the Address %v: %v", own, err)
		}
	}
	s.ip.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}, {Destination: header.IPv6EmptySubnet, NIC: nic}})
	return nil
}

func (s *Stack) setUpWireGuard() error {
	c := s.config
	settings := fmt.Sprintf("private_key=%x\npublic_key=%x\npreshared_key=%x\n", c.Private[:], c.Peer[:], c.Preshared[:])
	settings += fmt.Sprintf("endpoint=192.0.2.1:1\npersistent_keepalive_interval=%d\n", c.Keepalive) // the Bind ignores the endpoint
	for _, allowed := range c.AllowedIPs {
		settings += "allowed_ip=" + allowed.String() + "\n"
	}
	if s.device.IpcSet(settings) != nil {
		return errors.New("wireguard-go does not take this config") // its own words could quote a key
	}
	return s.device.Up()
}

// Close ends every connection, and closes the Bind.
func (s *Stack) Close() {
	s.ip.Close()
	s.device.Close()
	s.ip.Wait()
}

func familyOf(addr netip.Addr) tcpip.NetworkProtocolNumber {
	if addr.Is4() {
		return ipv4.ProtocolNumber
	}
	return ipv6.ProtocolNumber
}

func fullAddress(a netip.AddrPort) tcpip.FullAddress {
	return tcpip.FullAddress{NIC: nic, Addr: tcpip.AddrFromSlice(a.Addr().AsSlice()), Port: a.Port()}
}
