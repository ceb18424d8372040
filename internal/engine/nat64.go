package engine

import (
	"net/netip"
	"slices"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/resolve"
	"github.com/wgmux/wgmux/transport"
)

// literal4 returns c's address if that is IPv4, beyond this machine, and the routes' to reach.
func literal4(c transport.Candidate) (netip.AddrPort, bool) {
	addr, err := netip.ParseAddrPort(c.Address)
	return addr, err == nil && addr.Addr().Is4() && !addr.Addr().IsLoopback() && c.Device == ""
}

// IPv4Remotes returns those of the user's candidates that [Engine.Translate] would change.
func (e *Engine) IPv4Remotes() (remotes []firewall.Endpoint) {
	for _, c := range e.candidates {
		if addr, ok := literal4(c); ok {
			remotes = append(remotes, firewall.Endpoint{Addr: addr, Protocol: c.Protocol})
		}
	}
	return remotes
}

// Translate has IPv4 addresses dialled under a NAT64 prefix, or as they are if
// that is the zero value. Names need nothing: such a network's DNS translates.
// It reports whether that is a change.
func (e *Engine) Translate(prefix netip.Prefix) bool {
	before := e.nat64.Swap(&prefix)
	if *before == prefix {
		return false
	}
	e.offers.Rearrange()
	return true
}

func (e *Engine) translated(candidates []transport.Candidate) []transport.Candidate {
	prefix := *e.nat64.Load()
	all := slices.Clone(candidates)
	for i, c := range all {
		if addr, ok := literal4(c); ok && prefix.IsValid() {
			all[i].Address = netip.AddrPortFrom(resolve.Embed(prefix, addr.Addr()), addr.Port()).String()
			all[i].PublicOnly = false // the address has been checked, and the prefix may be local
		}
	}
	return all
}
