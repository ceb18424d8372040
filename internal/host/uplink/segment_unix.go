//go:build unix

package uplink

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// LimitSegments makes a TCP socket that has yet to connect announce a smaller
// segment size, which then holds both ways. Not every system heeds it.
func LimitSegments(socket syscall.RawConn, size int) {
	_ = socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, size) })
}
