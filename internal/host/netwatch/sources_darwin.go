package netwatch

import (
	"context"
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/host/routemsg"
	"github.com/wgmux/wgmux/internal/host/uplink"
)

func openSources() ([]source, error) {
	return []source{differences(watchRoutes, uplink.Adapters), watchClock}, nil
}

// watchRoutes reads a routing socket, which takes no privilege.
func watchRoutes(ctx context.Context, poke func()) error {
	socket, err := openRoutingSocket()
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	buffer := make([]byte, 4<<10)
	for {
		n, err := socket.Read(buffer)
		overflowed := errors.Is(err, unix.ENOBUFS)
		if err != nil && !overflowed {
			return err
		}
		if overflowed || routemsg.MayChangePaths(buffer[:n]) {
			poke()
		}
	}
}

func openRoutingSocket() (*os.File, error) {
	syscall.ForkLock.RLock() // macOS has no SOCK_CLOEXEC
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(unix.AF_ROUTE, unix.SOCK_RAW, unix.AF_UNSPEC)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	unix.CloseOnExec(fd)
	// So that Close ends a Read.
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	return os.NewFile(uintptr(fd), "route"), nil
}
