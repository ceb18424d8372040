//go:build linux || darwin

package stream

import (
	"net"

	"golang.org/x/sys/unix"
)

// maxUnsent limits what waits in the kernel, where it cannot be dropped. Bytes
// in flight do not count, so it does not limit the rate on a long path.
const maxUnsent = 16 << 10

// tune keeps the kernel's queue short, and returns a write that never waits.
func tune(conn *net.TCPConn) (writeNow func([]byte) int) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil
	}
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
	})
	// These live out here so that a write allocates nothing.
	var bytes []byte
	var written int
	write := func(fd uintptr) bool {
		written, _ = unix.Write(int(fd), bytes) // a lasting error shows in the flush that follows
		return true
	}
	return func(b []byte) int {
		bytes = b
		written = 0
		_ = raw.Write(write)
		return max(written, 0)
	}
}
