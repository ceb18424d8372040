//go:build !plainudp

package udpio

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/edition"
)

const (
	// Buffers further on grow to hold what one read brings.
	slots    = 32 / edition.Slower
	fewSlots = 4
	// The excess keeps the slots' first bytes out of each other's cache sets.
	slotSize = maxDatagram + 1 + 192
)

// An inbox is what one recvmmsg fills. A socket borrows one only while it has
// datagrams, so ten thousand idle sockets hold none.
type inbox struct {
	messages []mmsghdr
	vectors  []unix.Iovec
	names    []sockaddr
	extras   []ancillary
	packets  [][]byte
	memory   []byte
}

var (
	inboxes = sync.Pool{New: func() any { return newInbox(slots, slotSize) }}
	lent    atomic.Int32
	// Each takes 2 MiB. Without a limit, a burst to thousands of sockets takes
	// gigabytes: each reader that waits for the collector lets another start.
	maxLent = int32(2 + 2*runtime.GOMAXPROCS(0))
)

func newInbox(n, size int) *inbox {
	in := &inbox{
		messages: make([]mmsghdr, n), vectors: make([]unix.Iovec, n), names: make([]sockaddr, n),
		extras: make([]ancillary, n), memory: make([]byte, n*size),
	}
	for i := range in.messages {
		in.vectors[i].Base = &in.memory[i*size]
		in.vectors[i].SetLen(min(size, maxDatagram))
		m := &in.messages[i]
		m.Name, m.Control, m.Iov = &in.names[i][0], &in.extras[i].bytes()[0], &in.vectors[i]
		m.SetIovlen(1)
		in.rearm(i)
	}
	return in
}

// borrowInbox never waits. Past the limit, it makes one that just fits the
// socket's next datagram.
func borrowInbox(fd uintptr) (*inbox, syscall.Errno) {
	if lent.Add(1) <= maxLent {
		return inboxes.Get().(*inbox), 0
	}
	lent.Add(-1)
	size, _, err := unix.Recvfrom(int(fd), nil, unix.MSG_PEEK|unix.MSG_TRUNC)
	if errno, failed := errors.AsType[syscall.Errno](err); failed {
		return nil, errno
	}
	return newInbox(1, max(size, 1)), 0
}

func (in *inbox) release() {
	if len(in.memory) == slots*slotSize {
		inboxes.Put(in)
		lent.Add(-1)
	}
}

// rearm restores the lengths that the kernel overwrites.
func (in *inbox) rearm(i int) {
	in.messages[i].Namelen = uint32(len(in.names[i]))
	in.messages[i].SetControllen(len(in.extras[i].bytes()))
}
