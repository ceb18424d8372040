package netlab

import (
	"encoding/binary"
	"net"
	"net/netip"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// An ICMPError is a kind of ICMP or ICMPv6 message that quotes a packet.
type ICMPError struct{ Type, Code uint8 }

// ICMPErrors returns every such kind for an address's family, redirects apart,
// and one code of "unreachable" that is not assigned.
func ICMPErrors(family netip.Addr) []ICMPError {
	// Source quench, time exceeded, parameter problem.
	kinds := []ICMPError{{4, 0}, {11, 0}, {11, 1}, {12, 0}}
	unreachable := ICMPError{3, 16}
	if family.Is6() {
		// Too big, time exceeded, parameter problem.
		kinds = []ICMPError{{2, 0}, {3, 0}, {3, 1}, {4, 0}, {4, 1}}
		unreachable = ICMPError{1, 9}
	}
	for code := range unreachable.Code + 1 {
		kinds = append(kinds, ICMPError{unreachable.Type, code})
	}
	return kinds
}

// A Router sends a UDP socket of the client errors from the middle host.
type Router struct {
	socket         net.PacketConn
	client, server netip.AddrPort
}

// Router returns one for the socket that is bound to client and connected to server.
func (l *Lab) Router(client, server netip.AddrPort) *Router {
	l.t.Helper()
	network := "ip4:1"
	if client.Addr().Is6() {
		network = "ip6:58"
	}
	r := &Router{client: client, server: server}
	var err error
	l.Middle.Do(func() { r.socket, err = net.ListenPacket(network, "") })
	testenv.Check(l.t, err)
	l.t.Cleanup(func() { r.socket.Close() })
	return r
}

// Send sends one error. "Too big" names an MTU of 1280. Any goroutine may call it.
func (r *Router) Send(kind ICMPError) error {
	const mtu = 1280
	message := []byte{kind.Type, kind.Code, 0, 0, 0, 0}
	message = binary.BigEndian.AppendUint16(message, mtu)
	message = append(message, r.quote()...)
	if r.client.Addr().Is4() { // the kernel sums ICMPv6
		binary.BigEndian.PutUint16(message[2:], checksum(message))
	}
	_, err := r.socket.WriteTo(message, &net.IPAddr{IP: r.client.Addr().AsSlice()})
	return err
}

// quote returns the headers of an empty datagram from the client.
func (r *Router) quote() []byte {
	const hops = 64
	b := []byte{0x45, 0, 0, 28, 0, 0, 0x40, 0, hops, udp, 0, 0}
	if r.client.Addr().Is6() {
		b = []byte{0x60, 0, 0, 0, 0, 8, udp, hops}
	}
	b = append(b, r.client.Addr().AsSlice()...)
	b = append(b, r.server.Addr().AsSlice()...)
	b = binary.BigEndian.AppendUint16(b, r.client.Port())
	b = binary.BigEndian.AppendUint16(b, r.server.Port())
	return append(b, 0, 8, 0, 0)
}

// checksum is that of RFC 1071, for an even number of bytes.
func checksum(b []byte) uint16 {
	var sum uint32
	for i := 0; i < len(b); i += 2 {
		sum += uint32(binary.BigEndian.Uint16(b[i:]))
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	return ^uint16(sum)
}
