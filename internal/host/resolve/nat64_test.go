package resolve

import (
	"net/netip"
	"testing"
)

// The addresses are those of RFC 6052, section 2.4.
func TestNAT64Prefixes(t *testing.T) {
	for text, want := range map[string]string{
		"2001:db8::/32":         "2001:db8:c000:221::",
		"2001:db8:100::/40":     "2001:db8:1c0:2:21::",
		"2001:db8:122::/48":     "2001:db8:122:c000:2:2100::",
		"2001:db8:122:300::/56": "2001:db8:122:3c0:0:221::",
		"2001:db8:122:344::/64": "2001:db8:122:344:c0:2:2100:0",
		"2001:db8:122:344::/96": "2001:db8:122:344::c000:221",
	} {
		prefix := netip.MustParsePrefix(text)
		if got := Embed(prefix, netip.MustParseAddr("192.0.2.33")); got.String() != want {
			t.Errorf("under %v: got %v, want %s", prefix, got, want)
		}
		if got, _ := prefixOf(Embed(prefix, ipv4Only[1])); got != prefix {
			t.Errorf("found %v, want %v", got, prefix)
		}
	}
	for _, other := range []netip.Addr{ipv4Only[0], netip.MustParseAddr("2001:db8::1")} {
		if got, ok := prefixOf(other); ok {
			t.Errorf("found %v in %v", got, other)
		}
	}
}
