package resolve

import (
	"net/netip"
	"slices"
)

// interleave starts with IPv4, which fewer networks lack.
func interleave(addrs []netip.Addr) []netip.Addr {
	addrs = distinct(addrs)
	v4 := slices.DeleteFunc(slices.Clone(addrs), netip.Addr.Is6)
	v6 := slices.DeleteFunc(addrs, netip.Addr.Is4)
	return atMost(maxAddrs, byTurns(v4, v6))
}

// byTurns takes the first address of each list, then the second, and so on,
// without repeats. So a long list cannot crowd a short one out.
func byTurns(lists ...[]netip.Addr) []netip.Addr {
	var longest int
	for _, list := range lists {
		longest = max(longest, len(list))
	}
	var mixed []netip.Addr
	for i := range longest {
		for _, list := range lists {
			if i < len(list) {
				mixed = append(mixed, list[i])
			}
		}
	}
	return distinct(mixed)
}

func distinct(addrs []netip.Addr) (unique []netip.Addr) {
	for _, addr := range addrs {
		if !slices.Contains(unique, addr) {
			unique = append(unique, addr)
		}
	}
	return unique
}

func atMost[T any](n int, list []T) []T { return list[:min(n, len(list))] }

func sameSet(a, b []netip.Addr) bool {
	sorted := func(list []netip.Addr) []netip.Addr {
		return slices.SortedFunc(slices.Values(list), netip.Addr.Compare)
	}
	return slices.Equal(sorted(a), sorted(b))
}

func allValid(addrs []netip.Addr) bool { return !slices.Contains(addrs, netip.Addr{}) }
