package inside

import (
	"net/netip"
	"slices"

	"github.com/wgmux/wgmux/internal/host/route"
)

// maxGuesses bounds the pings for a long list of AllowedIPs.
const maxGuesses = 4

// Nobody has these addresses (RFC 5737, RFC 3849), but default routes lead toward them.
var (
	nowhere4 = netip.MustParseAddr("203.0.113.1")
	nowhere6 = netip.MustParseAddr("2001:db8:ffff::1")
)

func (e *exam) nowhere() netip.Addr {
	if e.own.Addr().Is4() {
		return nowhere4
	}
	return nowhere6
}

func (e *exam) mayPing(addr netip.Addr) bool {
	ours := slices.ContainsFunc(e.Addresses, func(p netip.Prefix) bool { return p.Addr() == addr })
	return addr.IsGlobalUnicast() && addr.Is4() == e.own.Addr().Is4() && !ours && e.allows(addr)
}

// guesses returns the addresses that the server is likely to have.
func (e *exam) guesses() (addrs []netip.Addr) {
	likely := []netip.Addr{firstHost(route.Subnet(e.own)), e.Relay}
	if !e.isFull() {
		likely = append(likely, e.DNS...)
		for _, p := range e.AllowedIPs {
			likely = append(likely, firstHost(p))
		}
	}
	for _, addr := range likely {
		if e.mayPing(addr) && !slices.Contains(addrs, addr) && len(addrs) < maxGuesses {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

func firstHost(p netip.Prefix) netip.Addr {
	if p.IsSingleIP() {
		return p.Addr()
	}
	return p.Masked().Addr().Next()
}

// isFull reports whether the tunnel is meant to lead to the Internet.
func (e *exam) isFull() bool { return e.mayPing(e.nowhere()) && e.routes(e.nowhere()) }

// far returns an address that the server should forward to, if there is one.
func (e *exam) far() (netip.Addr, bool) {
	if e.isFull() {
		return e.nowhere(), true
	}
	for _, p := range e.AllowedIPs {
		// The second, since the first is often the server's own.
		if addr := firstHost(p).Next(); !p.Overlaps(route.Subnet(e.own)) && p.Contains(addr) && e.mayPing(addr) {
			return addr, true
		}
	}
	return netip.Addr{}, false
}

// isOutside reports whether only a host past the server can have addr.
func (e *exam) isOutside(addr netip.Addr) bool {
	return !addr.IsPrivate() && !route.Subnet(e.own).Contains(addr) && addr != e.Relay && addr != e.firstHop
}
