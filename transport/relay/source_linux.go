package relay

import (
	"math/rand/v2"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/bypass"
)

// ownSource returns a hook that gives each socket to a loopback address its
// own source in 127.0.0.0/8. With only ports to tell clients apart, a newcomer
// could draw the one to which WireGuard still sends a departed client's
// packets; and WireGuard under load limits handshakes by address.
func ownSource(wireguard string) bypass.Hook {
	to, err := netip.ParseAddrPort(wireguard)
	if err != nil || !to.Addr().Is4() || !to.Addr().IsLoopback() {
		return nil
	}
	return bypass.Func(func(fd uintptr) error {
		n := rand.Uint32()
		// If loopback has only one address, that will do.
		_ = unix.Bind(int(fd), &unix.SockaddrInet4{Addr: [4]byte{127, 1 + byte(n%254), byte(n >> 16), byte(n >> 24)}})
		return nil
	})
}
