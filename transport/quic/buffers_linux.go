package quic

import (
	"net"

	"golang.org/x/sys/unix"
)

// forceBuffers exceeds the system's limit on buffers, if the process may.
func forceBuffers(udp *net.UDPConn, bytes int) {
	if raw, err := udp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, bytes)
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, bytes)
		})
	}
}
