package daemon

import (
	"net"

	"github.com/wgmux/wgmux/bypass"
)

// CanMark returns the error that setting a firewall mark on a socket would.
func CanMark(mark uint32) error {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil // that says nothing about marks
	}
	defer socket.Close()
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	return bypass.Mark(mark)("udp4", raw)
}
