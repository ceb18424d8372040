package bypass

import (
	"fmt"
	"syscall"
)

// Mark returns a Hook that sets a firewall mark. Use WireGuard's own FwMark:
// wg-quick routes everything without it into the tunnel. Marks exist only on
// Linux; elsewhere the Hook fails.
func Mark(mark uint32) Hook {
	return Func(func(fd uintptr) error { return setMark(fd, mark) })
}

// Interface returns a Hook that binds sockets to the named network interface,
// on Linux, macOS and Windows. The name is looked up for each socket, so the
// interface may come and go.
func Interface(name string) Hook {
	return func(network string, socket syscall.RawConn) error {
		bind := Func(func(fd uintptr) error { return bindToInterface(fd, network, name) })
		if err := bind(network, socket); err != nil {
			return fmt.Errorf("bind to interface %q: %w", name, err)
		}
		return nil
	}
}
