package relay

import (
	"net/netip"

	"github.com/wgmux/wgmux/transport"
)

// Paths tells how each of WireGuard's peers is connected. It maps the address
// that WireGuard shows as the peer's endpoint to the listener that carries its
// downlink.
func (r *Relay) Paths() map[netip.AddrPort]transport.Listener {
	r.mu.Lock()
	defer r.mu.Unlock()
	paths := map[netip.AddrPort]transport.Listener{}
	for c := range r.clients {
		socket, ok := c.upstream.(interface{ LocalAddr() netip.AddrPort })
		if f := c.downlink.Load(); ok && f != nil && c.answered() {
			paths[socket.LocalAddr()] = f.listener
		}
	}
	return paths
}
