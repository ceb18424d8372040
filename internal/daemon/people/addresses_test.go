package people

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func prefixes(text string) (all []netip.Prefix) {
	for word := range strings.FieldsSeq(text) {
		all = append(all, netip.MustParsePrefix(word))
	}
	return all
}

func TestFirstFree(t *testing.T) {
	for _, c := range []struct{ networks, taken, want string }{
		{"10.8.0.1/24", "10.8.0.3/32 10.8.0.1/32 fd08::2/128", "10.8.0.2/24"},
		{"10.8.0.254/24", "10.8.0.254/32", "10.8.0.1/24"},
		{"10.8.0.1/16", "10.8.0.0/24 10.8.1.0/32", "10.8.1.1/16"},
		{"fd08::1/48", "fd08::/64 fd08::1/128", "fd08:0:0:1::/48"},
		{"10.8.0.1/24", "10.8.0.1/32 10.8.0.0/24 10.8.0.128/32", "10.8.0.129/24"},
		{"10.8.0.1/30 10.9.0.1/24", "10.8.0.1/32 10.8.0.2/32 10.9.0.1/32", "10.9.0.2/24"},
		{"10.8.0.1/30", "10.8.0.1/32 10.8.0.2/32", "invalid Prefix"},
		{"255.255.255.253/30", "255.255.255.252/31 255.255.255.254/31", "invalid Prefix"},
	} {
		if got, _ := firstFree(prefixes(c.networks), prefixes(c.taken)); got.String() != c.want {
			t.Errorf("%s without %s: got %v, want %s", c.networks, c.taken, got, c.want)
		}
	}
}

func TestFirstFreeAgainstCounting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	network := netip.MustParsePrefix("10.8.0.1/27")
	for range 2000 {
		var taken []netip.Prefix
		for range random.IntN(20) {
			taken = append(taken, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 8, 0, byte(random.IntN(40))}), 28+random.IntN(5)).Masked())
		}
		var want netip.Addr
		for last := byte(30); last > 0; last-- {
			addr := netip.AddrFrom4([4]byte{10, 8, 0, last})
			if !slices.ContainsFunc(taken, func(p netip.Prefix) bool { return p.Contains(addr) }) {
				want = addr
			}
		}
		if got, _ := firstFree([]netip.Prefix{network}, taken); got.Addr() != want {
			t.Fatalf("without %v: got %v, want %v", taken, got, want)
		}
	}
}
