package stream

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// None of these calls blocks, so the scheduler need not be told of them. The
// wrappers of x/sys do tell it, which wakes a thread for each burst.

// A transfer holds the argument and results of a read or a write.
type transfer struct {
	bytes []byte
	done  int
	errno syscall.Errno
	run   func(fd uintptr) bool // made once, as a closure allocates
}

func (t *transfer) read(fd uintptr) (finished bool) {
	t.call(unix.SYS_READ, fd)
	return t.errno != unix.EAGAIN
}

func (t *transfer) writeOnce(fd uintptr) (finished bool) {
	t.call(unix.SYS_WRITE, fd)
	return true
}

func (t *transfer) call(number, fd uintptr) {
	n, _, errno := unix.RawSyscall(number, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.bytes))), uintptr(len(t.bytes)))
	t.errno = errno
	if errno == 0 {
		t.done = int(n)
	}
}

// through runs the transfer on p, and lets go of p.
func (t *transfer) through(socket func(func(fd uintptr) bool) error, p []byte) (int, error) {
	t.bytes = p
	t.done = 0
	err := socket(t.run)
	t.bytes = nil
	return t.done, err
}

// tcpInfo leaves zero what the kernel does not tell.
func tcpInfo(fd uintptr) (info unix.TCPInfo) {
	size := uint32(unix.SizeofTCPInfo)
	_, _, _ = unix.RawSyscall6(unix.SYS_GETSOCKOPT, fd, unix.IPPROTO_TCP, unix.TCP_INFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return info
}

// setOption is for those that the socket also works without.
func setOption(fd, level, option uintptr, value int32) {
	_, _, _ = unix.RawSyscall6(unix.SYS_SETSOCKOPT, fd, level, option, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value), 0)
}

// isWritable is also true of a broken socket. If it is false, the kernel will announce the change.
func isWritable(fd uintptr) bool {
	poll := unix.PollFd{Fd: int32(fd), Events: unix.POLLOUT}
	var noWait unix.Timespec
	_, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
	return poll.Revents != 0 || errno != 0
}
