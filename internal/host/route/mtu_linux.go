package route

import (
	"net"

	"github.com/jsimonetti/rtnetlink/v2"
	"github.com/mdlayher/netlink"
	"github.com/mdlayher/netlink/nlenc"
	"golang.org/x/sys/unix"
)

// SetMTU changes an interface's MTU.
func SetMTU(link *net.Interface, mtu int) error {
	return withKernel(func(k kernel) error {
		attribute := netlink.Attribute{Type: unix.IFLA_MTU, Data: nlenc.Uint32Bytes(uint32(mtu))}
		return k.change(unix.RTM_SETLINK, 0, &rtnetlink.LinkMessage{Index: uint32(link.Index)}, attribute)
	})
}
