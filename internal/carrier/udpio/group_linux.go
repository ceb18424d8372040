//go:build !plainudp

package udpio

import (
	"context"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// ListenGroup opens up to n sockets on one address. The kernel gives each peer
// to one of them, so they can be read in parallel.
func ListenGroup(address string, n int) ([]*Conn, error) {
	// The first binds alone, so that a port in use is an error even if its
	// owner would share it.
	first, err := Listen(address)
	if err != nil {
		return nil, err
	}
	return grow([]*Conn{first}, n), nil
}

// grow stops at the first failure, since fewer sockets cost only speed.
func grow(group []*Conn, n int) []*Conn {
	first := group[0]
	if n < 2 || share("", "", first.raw) != nil {
		return group
	}
	for config := (net.ListenConfig{Control: share}); len(group) < n; {
		udp, err := config.ListenPacket(context.Background(), "udp", first.udp.LocalAddr().String())
		if err != nil {
			break
		}
		conn, err := New(udp.(*net.UDPConn))
		if err != nil {
			break
		}
		group = append(group, conn)
	}
	return group
}

func share(_, _ string, socket syscall.RawConn) (err error) {
	set := func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) }
	if broken := socket.Control(set); broken != nil {
		return broken
	}
	return err
}
