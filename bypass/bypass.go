// Package bypass keeps a tunnel's own sockets out of the tunnel.
//
// Under a full tunnel the default route leads into WireGuard, so the packets
// that carry WireGuard would loop. A [Hook] sees each socket that talks to a
// remote before its first packet, and gives it another way out.
package bypass

import "syscall"

// A Hook prepares a socket that is neither bound nor connected yet. The
// network is "udp4", "udp6", "tcp4" or "tcp6". An error fails that dial, and
// nothing is sent. Hooks may run concurrently. The nil Hook does nothing.
type Hook func(network string, socket syscall.RawConn) error

// Func returns a Hook that calls f with the socket's descriptor, as Android's
// VpnService.protect needs. The descriptor is valid only during the call.
func Func(f func(fd uintptr) error) Hook {
	return func(_ string, socket syscall.RawConn) error {
		var failure error
		if err := socket.Control(func(fd uintptr) { failure = f(fd) }); err != nil {
			return err
		}
		return failure
	}
}

// Join returns a Hook that runs hooks in order, up to the first error.
func Join(hooks ...Hook) Hook {
	return func(network string, socket syscall.RawConn) error {
		for _, hook := range hooks {
			if hook == nil {
				continue
			}
			if err := hook(network, socket); err != nil {
				return err
			}
		}
		return nil
	}
}
