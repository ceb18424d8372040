package people

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/config/usage"
)

// freeAddresses returns one for each family in which the server has a network.
func (s *server) freeAddresses() (picked []netip.Prefix, _ error) {
	own := s.ownAddresses()
	var taken []netip.Prefix
	for _, address := range own {
		taken = append(taken, netip.PrefixFrom(address.Addr(), address.Addr().BitLen()))
	}
	for _, p := range s.people() {
		taken = append(taken, p.Addresses...)
	}
	for _, is4 := range []bool{true, false} {
		networks := slices.DeleteFunc(slices.Clone(own), func(p netip.Prefix) bool {
			return p.Addr().Is4() != is4 || p.IsSingleIP() || p.Addr().IsLinkLocalUnicast()
		})
		if len(networks) == 0 {
			continue
		}
		address, found := firstFree(networks, taken)
		if !found {
			return nil, usage.Errorf("every address of %v is taken; remove a peer, or widen the Address in %s", networks[0].Masked(), s.file.Path)
		}
		if isClaimed(address, taken) {
			s.notef("Warning: another peer's AllowedIPs cover all of %v, so its own address is unknown. Make sure that it is not %v.",
				address.Masked(), address.Addr())
		}
		picked = append(picked, address)
	}
	if len(picked) == 0 {
		return nil, usage.Errorf("%s has no network to give addresses from; it needs a line like Address = 10.8.0.1/24", s.file.Path)
	}
	return picked, nil
}

// ownAddresses asks the interface if the file is one for wg(8), which has none.
func (s *server) ownAddresses() (own []netip.Prefix) {
	if len(s.file.Addresses) > 0 || s.live == nil {
		return s.file.Addresses
	}
	link, err := net.InterfaceByName(s.live.Name)
	if err != nil {
		return nil
	}
	addresses, _ := link.Addrs() // having none is reported
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix)
		}
	}
	return own
}

func covers(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// isClaimed reports whether one peer has been given a whole network.
func isClaimed(network netip.Prefix, taken []netip.Prefix) bool {
	return slices.ContainsFunc(taken, func(p netip.Prefix) bool { return covers(p, network) })
}

// firstFree returns the lowest address that is not taken, with its network's length.
func firstFree(networks, taken []netip.Prefix) (netip.Prefix, bool) {
	taken = slices.SortedFunc(slices.Values(taken), func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
	for _, network := range networks {
		next := network.Masked().Addr().Next()
		if isClaimed(network, taken) { // that peer's own address is most likely a low one
			next = lastOf(netip.PrefixFrom(next.Prev(), network.Bits()+1)).Next()
		}
		for _, p := range taken {
			if p.Contains(next) && !covers(p, network) {
				next = lastOf(p).Next()
			}
		}
		if network.Contains(next) && next != lastOf(network) { // in IPv4, that is for broadcasts
			return netip.PrefixFrom(next, network.Bits()), true
		}
	}
	return netip.Prefix{}, false
}

func lastOf(p netip.Prefix) netip.Addr {
	b := p.Addr().AsSlice()
	for bit := p.Bits(); bit < 8*len(b); bit++ {
		b[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(b)
	return last
}

// AddressList writes a single address without its length.
func AddressList(prefixes []netip.Prefix) string {
	var items []string
	for _, p := range prefixes {
		if p.IsSingleIP() {
			items = append(items, p.Addr().String())
		} else {
			items = append(items, p.String())
		}
	}
	return strings.Join(items, ", ")
}
