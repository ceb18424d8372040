package bypass

import (
	"math/bits"
	"net"
	"strings"

	"golang.org/x/sys/windows"
)

// unicastInterface is both IP_UNICAST_IF and IPV6_UNICAST_IF.
const unicastInterface = 31

func bindToInterface(fd uintptr, network, name string) error {
	device, err := net.InterfaceByName(name)
	if err != nil {
		return err
	}
	if strings.HasSuffix(network, "6") {
		return windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IPV6, unicastInterface, device.Index)
	}
	// Only IPv4 takes the index in network order. Windows is always little-endian.
	index := bits.ReverseBytes32(uint32(device.Index))
	return windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IP, unicastInterface, int(index))
}
