package uplink

import (
	"fmt"
	"net/netip"
	"runtime"
	"syscall"

	"github.com/wgmux/wgmux/bypass"
)

// Binds is true where sockets stay out of a tunnel by being bound. Linux marks them.
const Binds = runtime.GOOS == "windows" || runtime.GOOS == "darwin"

// Around returns a hook that binds each socket of a transport.Dialer to the
// adapter that it would take without the tunnel. The routes are read each time,
// so new sockets follow the network. It is nil unless [Binds].
func Around(t Tunnel) bypass.Hook {
	if !Binds {
		return nil
	}
	return t.hook(Adapters, bypass.Interface)
}

func (t Tunnel) hook(list func() ([]Adapter, error), bindTo func(name string) bypass.Hook) bypass.Hook {
	return func(network string, socket syscall.RawConn) error {
		aimed, ok := socket.(interface{ Remote() netip.AddrPort })
		if !ok {
			return fmt.Errorf("the remote of a %s socket is unknown", network)
		}
		remote := aimed.Remote().Addr().Unmap()
		if remote.IsLoopback() || remote.Zone() != "" {
			return nil
		}
		adapters, err := list()
		if err != nil {
			return fmt.Errorf("read the routes: %w", err)
		}
		switch exit, loops := t.exit(adapters, remote); {
		case loops:
			return fmt.Errorf("only the tunnel itself leads to %v: %w", remote, syscall.ENETUNREACH)
		case exit == nil || exit.Loopback:
			return nil // the system has the answer
		default:
			return bindTo(exit.Name)(network, socket)
		}
	}
}
