package stream

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxUnsent limits what waits in the kernel, where it cannot be dropped. Bytes
// in flight do not count, so it does not limit the rate on a long path.
const maxUnsent = 16 << 10

type darwin struct {
	portable
	raw syscall.RawConn

	// The call's argument and result live here, so that it allocates nothing.
	bytes   []byte
	written int
	write   func(fd uintptr) bool
}

func newKernel(conn *net.TCPConn) kernel {
	raw, err := conn.SyscallConn()
	if err != nil {
		return portable{conn}
	}
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
	})
	k := &darwin{portable: portable{conn}, raw: raw}
	k.write = func(fd uintptr) bool {
		k.written, _ = unix.Write(int(fd), k.bytes)
		return true
	}
	return k
}

func (k *darwin) writeNow(p []byte) int {
	k.bytes = p
	k.written = 0
	_ = k.raw.Write(k.write)
	k.bytes = nil
	return max(k.written, 0)
}
