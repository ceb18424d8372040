package resolve

import (
	"net/netip"
	"slices"
)

var (
	// These lead nowhere on the Internet, though netip counts them as global and not private.
	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"), // carriers' NAT
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2002::/16"), // 6to4, which wraps any IPv4 address
	}
	globalIPv6 = netip.MustParsePrefix("2000::/3")
)

// IsPublic reports whether addr is neither this machine's loopback, nor in a
// private, local or reserved network.
func IsPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	if WellKnownNAT64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	if addr.Is6() && !globalIPv6.Contains(addr) { // also if it has a zone
		return false
	}
	reserved := slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(addr) })
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !reserved
}
