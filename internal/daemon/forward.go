package daemon

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/host/udpport"
	"github.com/wgmux/wgmux/internal/host/wgdevice"
	"github.com/wgmux/wgmux/transport"
)

// CheckForward returns an error if the WireGuard that has key, which may be
// zero, is known not to be at addr. WireGuard answers no stranger, so nil does
// not prove that it is.
func CheckForward(addr netip.AddrPort, key transport.Key) error {
	const fix = "set Forward (--forward) to where it listens, or to its container's address or published port"
	if udpport.Closed(addr) {
		return fmt.Errorf("WireGuard is not at %v, where nothing listens; start it, or %s", addr, fix)
	}
	if key == (transport.Key{}) || !udpport.IsLocal(addr.Addr()) {
		return nil
	}
	links, _ := net.Interfaces() // then nothing is known
	for _, link := range links {
		if link.Flags&net.FlagUp == 0 || !route.IsWireGuard(link.Name) {
			continue
		}
		device, err := wgdevice.Read(link.Name)
		if err == nil && device.ListenPort == int(addr.Port()) && transport.Key(device.PublicKey) != key {
			return fmt.Errorf("the WireGuard at %v is %s, whose key is not the server's; correct ServerKey, or %s", addr, link.Name, fix)
		}
	}
	return nil
}
