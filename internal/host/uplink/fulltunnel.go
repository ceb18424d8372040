package uplink

import (
	"net/netip"
	"runtime"
)

// Windows's app takes a /0 as the order to block every other program's way
// around the tunnel, a sidecar's too.
var halves = []string{"0.0.0.0/1", "128.0.0.0/1", "::/1", "8000::/1"}

// On macOS, wg-quick takes a /0 as the order to route the endpoint through the
// gateway, though it is on loopback. Halves will not do either: for a bound socket,
// XNU finds the default route by looking up the address zero (node_lookup_default),
// so no other route may hold that. These leave out only unassigned addresses.
var allButZero = []string{
	"1.0.0.0/8", "2.0.0.0/7", "4.0.0.0/6", "8.0.0.0/5", "16.0.0.0/4", "32.0.0.0/3", "64.0.0.0/2", "128.0.0.0/1",
	"64:ff9b::/32", "2000::/3", "8000::/1",
}

// AllowedIPs returns what a WireGuard beside a sidecar needs in place of these.
func AllowedIPs(allowed []netip.Prefix) []netip.Prefix { return allowedOn(runtime.GOOS, allowed) }

func allowedOn(system string, allowed []netip.Prefix) (result []netip.Prefix) {
	parts := halves
	if system == "darwin" {
		parts = allButZero
	}
	for _, whole := range allowed {
		if whole.Bits() > 1 {
			result = append(result, whole)
			continue
		}
		for _, text := range parts {
			if part := netip.MustParsePrefix(text); whole.Overlaps(part) {
				result = append(result, part)
			}
		}
	}
	return result
}
