package relay

import (
	"math/rand/v2"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/session/control"
)

// firstEphemeral is the lowest port that an anchor may name. Services have those below.
const firstEphemeral = 32768

// ownSource returns a hook that gives each socket to a loopback address its
// own source in 127.0.0.0/8. With only ports to tell clients apart, a newcomer
// could draw the one to which WireGuard still sends a departed client's
// packets; and WireGuard under load limits handshakes by address.
//
// An anchor that is not zero names the source to try first.
func ownSource(wireguard string, anchor control.Anchor) bypass.Hook {
	to, err := netip.ParseAddrPort(wireguard)
	if err != nil {
		return nil
	}
	return bypass.Func(func(fd uintptr) error {
		if old := anchored(to, anchor.AddrPort()); old != nil {
			if err := unix.Bind(int(fd), old); err == nil {
				return nil
			}
		}
		if isLoopback4(to.Addr()) {
			n := rand.Uint32()
			// If loopback has only one address, that will do.
			_ = unix.Bind(int(fd), &unix.SockaddrInet4{Addr: [4]byte{127, 1 + byte(n%254), byte(n >> 16), byte(n >> 24)}})
		}
		return nil
	})
}

// anchored returns the old source, or nil if the relay would not have chosen it.
func anchored(wireguard, old netip.AddrPort) unix.Sockaddr {
	port := int(old.Port())
	switch {
	case port < firstEphemeral || old.Port() == wireguard.Port():
		return nil
	case wireguard.Addr().Is6():
		return &unix.SockaddrInet6{Port: port}
	case !isLoopback4(wireguard.Addr()):
		return &unix.SockaddrInet4{Port: port}
	case old.Addr().IsLoopback() && old.Addr().As4()[1] != 0:
		return &unix.SockaddrInet4{Addr: old.Addr().As4(), Port: port}
	}
	return nil
}

func isLoopback4(addr netip.Addr) bool { return addr.Is4() && addr.IsLoopback() }
