package stream

import (
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel may hold what the path sends in unsentTime. Bytes in flight do
// not count, so that does not limit the rate on a long path.
const (
	unsentTime = 4 * time.Millisecond
	// It asks for more at half of this. With under two segments left by then, it
	// would send short ones, and take the path for unused.
	minUnsent   = 6 << 10
	firstUnsent = 16 << 10
	maxUnsent   = 512 << 10
)

type linux struct {
	raw     syscall.RawConn
	in, out transfer
	measure func(fd uintptr) // made once, as a closure allocates
	control control

	unsent, maxUnsent int32 // as the kernel has them
}

func newKernel(conn *net.TCPConn) kernel {
	raw, err := conn.SyscallConn()
	if err != nil {
		return portable{conn}
	}
	k := &linux{raw: raw}
	k.in.run = k.in.read
	k.out.run = k.out.writeOnce
	k.measure = k.followPath
	_ = raw.Control(func(fd uintptr) { k.limitUnsent(fd, firstUnsent) })
	return k
}

func (k *linux) read(p []byte) (int, error) {
	n, err := k.in.through(k.raw.Read, p)
	switch {
	case err != nil:
		return 0, err
	case k.in.errno != 0:
		return 0, os.NewSyscallError("read", k.in.errno)
	case n == 0 && len(p) > 0:
		return 0, io.EOF
	}
	return n, nil
}

func (k *linux) writeNow(p []byte) int {
	n, _ := k.out.through(k.raw.Write, p)
	return n
}

func (k *linux) room() int {
	_ = k.raw.Control(k.measure)
	return int(k.maxUnsent - k.unsent)
}

// awaitRoom asks before anything is written, since a write may add 64 KiB to
// the last segments, whatever the limit.
func (k *linux) awaitRoom() error {
	k.control.noteWait()
	return k.raw.Write(isWritable)
}

func (k *linux) expectBursts() {
	_ = k.raw.Control(func(fd uintptr) {
		if info := tcpInfo(fd); !reading(&info).IsNearby() {
			useAlgorithm(fd, "bbr")
		}
	})
}

func (k *linux) followPath(fd uintptr) {
	info := tcpInfo(fd)
	k.unsent = int32(info.Notsent_bytes)
	window := int64(info.Snd_cwnd) * int64(info.Snd_mss)
	sentSoon := window * unsentTime.Microseconds() / max(int64(info.Rtt), 1)
	k.limitUnsent(fd, int32(min(max(sentSoon, minUnsent), maxUnsent)))
	k.control.follow(fd, &info)
}

func (k *linux) limitUnsent(fd uintptr, bytes int32) {
	if bytes != k.maxUnsent {
		k.maxUnsent = bytes
		setOption(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, bytes)
	}
}
