package uplink

import (
	"cmp"
	"net/netip"
	"slices"
)

// An Adapter is a network interface that is up, on Windows or macOS.
type Adapter struct {
	Name     string
	Loopback bool
	// Virtual is set if it is of the kind that VPNs make.
	Virtual   bool
	Addresses []netip.Addr
	Routes    []Route
	DNS       []netip.Addr // only Windows tells
}

// A Route leads out by its adapter.
type Route struct {
	To      netip.Prefix
	Gateway netip.Addr // zero if the destination is on the link
	Metric  uint64     // with the adapter's own
	// Scoped is set if it serves only the sockets that are bound to the adapter.
	// On macOS, each default route but the primary one is.
	Scoped bool
}

// A Tunnel is what is known of a tunnel's own adapter, which may not exist yet.
type Tunnel struct {
	Name      string
	Addresses []netip.Prefix
}

// owns goes by the addresses too, since macOS and the apps pick their own names.
// If those are unknown, any VPN's adapter may be the one.
func (t Tunnel) owns(a Adapter) bool {
	has := func(own netip.Prefix) bool { return slices.Contains(a.Addresses, own.Addr()) }
	mayBe := len(t.Addresses) == 0 || slices.ContainsFunc(t.Addresses, has)
	return a.Name == t.Name || (a.Virtual && mayBe)
}

// exit returns the adapter by which packets to remote would leave without the
// tunnel. If there is none, it tells whether the tunnel would take them.
func (t Tunnel) exit(adapters []Adapter, remote netip.Addr) (best *Adapter, loops bool) {
	var bestRoute Route
	for _, a := range adapters {
		for _, r := range a.Routes {
			switch {
			case !r.To.Contains(remote):
			case r.Scoped && a.Virtual: // macOS has several of its own, which lead nowhere
			case t.owns(a):
				loops = true
			case best == nil || r.beats(bestRoute):
				best = &a
				bestRoute = r
			}
		}
	}
	return best, loops && best == nil
}

func (r Route) beats(other Route) bool {
	if r.Scoped != other.Scoped {
		return other.Scoped
	}
	return cmp.Or(cmp.Compare(other.To.Bits(), r.To.Bits()), cmp.Compare(r.Metric, other.Metric)) < 0
}
