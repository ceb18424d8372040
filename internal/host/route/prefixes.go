package route

import (
	"math"
	"net"
	"net/netip"
	"slices"
)

// The public parts of the two families, roughly.
var (
	Internet4 = netip.MustParsePrefix("0.0.0.0/0")
	Internet6 = netip.MustParsePrefix("2000::/3")
)

var privateNets = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("fc00::/7"),
}

func isPrivate(p netip.Prefix) bool {
	return slices.ContainsFunc(privateNets, func(private netip.Prefix) bool { return covers(private, p) })
}

func covers(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// MostOf reports whether prefixes take in at least three quarters of whole, as
// a list does that leaves out only the local networks.
func MostOf(whole netip.Prefix, prefixes []netip.Prefix) bool {
	var share float64
	for _, p := range prefixes {
		if p.Overlaps(whole) {
			share += math.Ldexp(1, min(0, whole.Bits()-p.Bits()))
		}
	}
	return share >= 0.75
}

// sample returns an ordinary address of p that is in none of the narrower prefixes.
func sample(p netip.Prefix, others []netip.Prefix) (netip.Addr, bool) {
	if p.Addr().Is6() && covers(p, Internet6) {
		p = Internet6
	}
	for pattern := range 64 {
		bytes := p.Masked().Addr().AsSlice()
		for bit := p.Bits(); bit < 8*len(bytes); bit++ {
			filler := byte(0x21 + 37*pattern) // any that differ will do
			bytes[bit/8] |= (filler >> ((bit - p.Bits()) % 8) & 1) << (7 - bit%8)
		}
		addr, _ := netip.AddrFromSlice(bytes)
		hidden := slices.ContainsFunc(others, func(other netip.Prefix) bool { return other.Bits() > p.Bits() && other.Contains(addr) })
		if addr.IsGlobalUnicast() && !hidden {
			return addr, true
		}
	}
	return netip.Addr{}, false
}

// AddressesOf returns an interface's addresses, or none if it is gone.
func AddressesOf(link *net.Interface) (prefixes []netip.Prefix) {
	addrs, _ := link.Addrs()
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// Subnet returns that of an interface's address, and guesses it for one that stands alone.
func Subnet(own netip.Prefix) netip.Prefix {
	bits := own.Bits()
	if own.IsSingleIP() {
		bits -= 8
	}
	return netip.PrefixFrom(own.Addr(), bits).Masked()
}
