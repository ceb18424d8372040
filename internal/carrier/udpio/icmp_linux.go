package udpio

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// msgProbe makes a send look up its route, and stop there.
const msgProbe = 0x10

// isICMP has all that the kernel makes of ICMP and ICMPv6 messages.
func isICMP(number syscall.Errno) bool {
	switch number {
	case unix.ENETUNREACH, unix.EHOSTUNREACH, unix.EHOSTDOWN, unix.ENONET,
		unix.ECONNREFUSED, unix.ENOPROTOOPT, unix.EOPNOTSUPP, unix.EACCES,
		unix.EMSGSIZE, unix.EPROTO:
		return true
	}
	return false
}

// NoRoute reports whether a connected socket's writes fail with this error for
// want of a route. ICMP gives the same numbers, and a flood of it can fail any
// number of writes in a row, so the kernel is asked.
func NoRoute(udp *net.UDPConn, _ error) bool {
	raw, err := udp.SyscallConn()
	if err != nil {
		return true
	}
	var lookup error
	err = raw.Control(func(fd uintptr) { lookup = unix.Send(int(fd), nil, msgProbe) })
	return err != nil || lookup != nil
}
