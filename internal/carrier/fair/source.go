package fair

import (
	"net"
	"net/netip"
)

// An IPv6 host has a /64 to itself, a customer up to a /48, and a provider a
// /32. Counting at each size keeps any of them from passing for a crowd.
var (
	networks4 = []int{24, 32}
	networks6 = []int{32, 48, 56, 64}
)

// A Source is where something comes from: networks, each within the one before.
type Source []netip.Prefix

// From returns the source of an address. Those that are not valid are one source.
func From(addr netip.Addr) Source {
	addr = addr.Unmap()
	sizes := networks6
	if addr.Is4() {
		sizes = networks4
	}
	source := make(Source, len(sizes))
	for i, bits := range sizes {
		source[i], _ = addr.Prefix(bits) // zero if addr is
	}
	return source
}

// FromRemote returns the source of a connection's remote address.
func FromRemote(remote net.Addr) Source {
	if ip, ok := remote.(interface{ AddrPort() netip.AddrPort }); ok {
		return From(ip.AddrPort().Addr())
	}
	return From(netip.Addr{})
}

// Behind returns the source of one whom s claims to pass on, as a reverse proxy
// does. The claim needs no trust: it divides the share of s, and adds nothing to it.
func (s Source) Behind(addr netip.Addr) Source {
	return append(s[:len(s):len(s)], From(addr)...)
}
