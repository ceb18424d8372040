// Package descriptors keeps a server's last file descriptors from its clients,
// so that it can still answer "wgmux status" and read its files again.
//
// Unix hands out the lowest free number. So a new descriptor near the limit
// shows that nearly all are taken, and nothing needs counting.
package descriptors

import (
	"syscall"

	"github.com/wgmux/wgmux/internal/host/errno"
)

// Reserve is how many are kept for the server itself.
const Reserve = 16

// Check returns an error that matches [Exhausted] if the new descriptor fd is
// among the last reserve that the process may have.
func Check(fd uintptr, reserve uint64) error {
	if uint64(fd)+reserve >= Limit() {
		return syscall.EMFILE
	}
	return nil
}

// Exhausted reports whether err is for lack of descriptors.
func Exhausted(err error) bool {
	return errno.Is(err, syscall.EMFILE) || errno.Is(err, syscall.ENFILE)
}

// Advice is what to log when they have run out.
const Advice = "out of file descriptors; raise the limit (LimitNOFILE, or ulimit -Hn)"
