//go:build !plainudp

package udpio

import (
	"encoding/binary"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// A Conn is a UDP socket.
type Conn struct {
	udp  *net.UDPConn
	raw  syscall.RawConn
	ipv6 bool // the socket's family; it may carry IPv4 too
	gso  atomic.Bool
	icmp ICMPFilter

	member atomic.Pointer[member] // nil unless a [Pool] reads it
}

// New takes udp over, also when it fails.
func New(udp *net.UDPConn) (*Conn, error) {
	c := &Conn{udp: udp}
	var err error
	if c.raw, err = udp.SyscallConn(); err == nil {
		err = c.raw.Control(func(fd uintptr) { c.tune(int(fd)) })
	}
	if err != nil {
		udp.Close()
		return nil, err
	}
	return c, nil
}

// tune asks for options that the socket also works without.
func (c *Conn) tune(fd int) {
	set := func(level, option, value int) bool { return unix.SetsockoptInt(fd, level, option, value) == nil }
	if !set(unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, socketBuffer) {
		set(unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer)
	}
	if !set(unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, socketBuffer) {
		set(unix.SOL_SOCKET, unix.SO_SNDBUF, socketBuffer)
	}
	// Big-endian builds have run only under QEMU's user mode, which takes these
	// options but leaves their control messages in the host's byte order.
	if !cpu.IsBigEndian {
		set(unix.SOL_UDP, unix.UDP_GRO, 1)
		c.gso.Store(set(unix.SOL_UDP, unix.UDP_SEGMENT, 0))
	}

	c.ipv6 = isIPv6(fd)
	switch {
	case !c.LocalAddr().Addr().IsUnspecified():
	case c.ipv6:
		set(unix.SOL_IPV6, unix.IPV6_RECVPKTINFO, 1)
	default:
		set(unix.SOL_IP, unix.IP_PKTINFO, 1)
	}
}

func isIPv6(fd int) bool {
	family, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	return family == unix.AF_INET6
}

// An mmsghdr is one message of recvmmsg or sendmmsg. The calls are made here
// because x/net's wrappers allocate an address for each message.
type mmsghdr struct {
	unix.Msghdr
	length uint32
}

// mmsg runs recvmmsg or sendmmsg. The socket never blocks, so the scheduler
// need not be told, which would wake a thread for each burst.
func mmsg(call, fd uintptr, messages []mmsghdr) (int, syscall.Errno) {
	for {
		n, _, errno := unix.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&messages[0])), uintptr(len(messages)), 0, 0, 0)
		if errno != unix.EINTR {
			return int(n), errno
		}
	}
}

// readyNow runs epoll_pwait without waiting, and so as [mmsg] does. It returns the
// number of events, and has no cause to fail.
func readyNow(epoll uintptr, events []unix.EpollEvent) int {
	n, _, _ := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, epoll, uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	return int(n)
}

// ancillary has room for a segment size, a traffic class and both families' packet
// infos, suitably aligned.
type ancillary [16]uint64

func (a *ancillary) bytes() []byte { return (*[unsafe.Sizeof(*a)]byte)(unsafe.Pointer(a))[:] }

// A sockaddr is a sockaddr_in or a sockaddr_in6.
type sockaddr [unix.SizeofSockaddrInet6]byte

func (s *sockaddr) peer() Peer {
	port := binary.BigEndian.Uint16(s[2:])
	if binary.NativeEndian.Uint16(s[:]) == unix.AF_INET {
		return Peer{Addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte(s[4:])), port)}
	}
	addr := netip.AddrFrom16([16]byte(s[8:])).Unmap()
	return Peer{Addr: netip.AddrPortFrom(addr, port), scope: binary.NativeEndian.Uint32(s[24:])}
}

// set writes to's address for a socket of the given family, and returns its size.
func (s *sockaddr) set(to Peer, ipv6 bool) uint32 {
	*s = sockaddr{}
	binary.BigEndian.PutUint16(s[2:], to.Addr.Port())
	if !ipv6 && to.Addr.Addr().Is4() {
		binary.NativeEndian.PutUint16(s[:], unix.AF_INET)
		*(*[4]byte)(s[4:]) = to.Addr.Addr().As4()
		return unix.SizeofSockaddrInet4
	}
	binary.NativeEndian.PutUint16(s[:], unix.AF_INET6)
	*(*[16]byte)(s[8:]) = to.Addr.Addr().As16()
	binary.NativeEndian.PutUint32(s[24:], to.scope)
	return unix.SizeofSockaddrInet6
}
