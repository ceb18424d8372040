package resolve

import (
	"context"
	"errors"
	"net/netip"
)

// WellKnownNAT64 is the prefix that most networks use (RFC 6052).
var WellKnownNAT64 = netip.MustParsePrefix("64:ff9b::/96")

// The only addresses of ipv4only.arpa (RFC 7050).
var ipv4Only = []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 0, 170}), netip.AddrFrom4([4]byte{192, 0, 0, 171})}

// NAT64 asks the servers for the prefix under which their network reaches IPv4.
func (r *Resolver) NAT64(ctx context.Context) (netip.Prefix, error) {
	const name = "ipv4only.arpa"
	addrs, err := r.askServers(ctx, name)
	r.unconfirmed.remove(name)
	if err != nil {
		return netip.Prefix{}, err
	}
	for _, addr := range addrs {
		if prefix, ok := prefixOf(addr); ok {
			return prefix, nil
		}
	}
	return netip.Prefix{}, errors.New("the DNS servers know of no NAT64")
}

func prefixOf(addr netip.Addr) (netip.Prefix, bool) {
	for _, bits := range []int{96, 64, 56, 48, 40, 32} {
		prefix := netip.PrefixFrom(addr, bits).Masked()
		for _, known := range ipv4Only {
			if addr.Is6() && Embed(prefix, known) == addr {
				return prefix, true
			}
		}
	}
	return netip.Prefix{}, false
}

// Embed returns the IPv6 address that stands for an IPv4 one under a prefix from [Resolver.NAT64].
func Embed(prefix netip.Prefix, addr netip.Addr) netip.Addr {
	const reserved = 8 // this byte stays zero
	bytes := prefix.Addr().As16()
	at := prefix.Bits() / 8
	for _, b := range addr.As4() {
		if at == reserved {
			at++
		}
		bytes[at] = b
		at++
	}
	return netip.AddrFrom16(bytes)
}
