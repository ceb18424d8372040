// Package udpio moves batches of UDP datagrams.
//
// On Linux it uses recvmmsg and sendmmsg with GRO and GSO, and does without
// the offloads where a kernel or device refuses them. Elsewhere it uses plain
// socket calls. Neither allocates or copies.
package udpio

import (
	"net"
	"net/netip"
	"syscall"
)

const (
	maxDatagram = 1<<16 - 1
	// A burst of 4 MiB is 8 ms at 4 Gbit/s: enough to outlast a time slice.
	socketBuffer = 4 << 20
)

// A Peer is the other end of a datagram, and the address that it contacted.
// Answering from that address gets a reply through the peer's NAT. The zero
// Peer means the one that the socket is connected to.
type Peer struct {
	Addr  netip.AddrPort
	local netip.Addr // known only to a wildcard socket on Linux
	scope uint32     // of a link-local Addr
}

// Close closes the socket and ends Receive.
func (c *Conn) Close() error {
	c.leavePool(net.ErrClosed)
	return c.udp.Close()
}

// LocalAddr returns the address that the socket is bound to.
func (c *Conn) LocalAddr() netip.AddrPort {
	return unmap(c.udp.LocalAddr().(*net.UDPAddr).AddrPort())
}

// Listen opens a socket on a "host:port" address, where the host may be empty.
func Listen(address string) (*Conn, error) {
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	return New(udp.(*net.UDPConn))
}

// SyscallConn serves [syscall.Conn].
func (c *Conn) SyscallConn() (syscall.RawConn, error) { return c.udp.SyscallConn() }

// IgnoreICMP keeps ICMP errors from failing a connected socket's Send and
// Receive from now on; see [ICMPFilter].
func (c *Conn) IgnoreICMP() { c.icmp.Enable() }

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
