package bypass

import (
	"net"
	"strings"

	"golang.org/x/sys/unix"
)

func bindToInterface(fd uintptr, network, name string) error {
	device, err := net.InterfaceByName(name)
	if err != nil {
		return err
	}
	if strings.HasSuffix(network, "6") {
		return unix.SetsockoptInt(int(fd), unix.IPPROTO_IPV6, unix.IPV6_BOUND_IF, device.Index)
	}
	return unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_BOUND_IF, device.Index)
}
