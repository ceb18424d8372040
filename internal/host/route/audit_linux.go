package route

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sort"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/firewall"
)

// maxSamples bounds the work on a host with a great many routes, for the tunnel's
// prefixes and again for those of others.
const maxSamples = 1024

// An Audit finds traffic that should enter a tunnel, and does not. It asks the
// kernel for the route to one address in each prefix that any route or rule names.
type Audit struct {
	tunnel string
	start  snapshot // from before the tunnel, and then from just after
	// Expected are the prefixes that should enter the tunnel.
	Expected []netip.Prefix
	meant    map[netip.Prefix]bool // exceptions that the user has made
}

// NewAudit is called before the tunnel comes up, and [Audit.Start] after.
func NewAudit(tunnel string) (*Audit, error) {
	s, err := takeSnapshot()
	return &Audit{tunnel: tunnel, start: s, meant: map[netip.Prefix]bool{}}, err
}

// Start takes the tunnel's AllowedIPs. Unless wg-quick routes them all, only
// those count that enter it now. The routes that hooks have added are the user's
// wish, and so are those to private networks that were there before.
func (a *Audit) Start(allowed []netip.Prefix, allRouted bool) error {
	s, err := takeSnapshot()
	index := indexOf(a.tunnel)
	others := s.destinations(index)
	before := a.start.destinations(index)
	for _, p := range others {
		a.meant[p] = isPrivate(p) || !slices.Contains(before, p)
	}
	a.start = s
	for _, p := range allowed {
		addr, ok := sample(p, others)
		if allRouted || (ok && Exit(addr) == a.tunnel) {
			a.Expected = append(a.Expected, p)
		}
	}
	return err
}

// Exit returns the interface by which an ordinary program reaches an address, or
// nothing if its packets do not leave this machine.
func Exit(addr netip.Addr) string {
	name, _ := device(firewall.Endpoint{Addr: netip.AddrPortFrom(addr, 443), Protocol: firewall.TCP}, 0) // no route, no exit
	if name == "lo" {
		return ""
	}
	return name
}

// ExitTo does the same for an address in a prefix.
func ExitTo(p netip.Prefix) string {
	addr, _ := sample(p, privateNets)
	return Exit(addr)
}

// destinations returns the prefixes, but for a /0, that routes past the tunnel or rules name.
func (s snapshot) destinations(tunnelIndex int) (prefixes []netip.Prefix) {
	for _, r := range s.routes {
		if int(r.device) != tunnelIndex && r.table != unix.RT_TABLE_LOCAL && r.to.Bits() > 0 {
			prefixes = append(prefixes, r.to)
		}
	}
	for _, r := range s.rules {
		if r.to.Bits() > 0 {
			prefixes = append(prefixes, r.to)
		}
	}
	sort.Slice(prefixes, func(i, j int) bool { return prefixes[i].Compare(prefixes[j]) < 0 })
	prefixes = slices.Compact(prefixes)
	return prefixes[:min(len(prefixes), maxSamples)]
}

// A Leak is traffic that passes beside the tunnel.
type Leak struct {
	What   string // such as "to 192.0.2.0/24"
	Device string
}

// Leaks returns those of this moment.
func (a *Audit) Leaks() (leaks []Leak, err error) {
	s, err := takeSnapshot()
	index := indexOf(a.tunnel)
	if err != nil || index == 0 {
		return nil, err
	}
	others := s.destinations(index)
	suspects := slices.Clone(a.Expected[:min(len(a.Expected), maxSamples)])
	for _, p := range others {
		i := slices.IndexFunc(a.Expected, func(e netip.Prefix) bool { return covers(e, p) })
		if i >= 0 && a.Expected[i] != p && !a.meant[p] && !s.isLocal(p, isPrivate(a.Expected[i])) {
			suspects = append(suspects, p)
		}
	}
	for _, p := range suspects {
		if addr, ok := sample(p, others); ok {
			if exit := Exit(addr); exit != "" && exit != a.tunnel {
				leaks = append(leaks, Leak{"to " + p.String(), exit})
			}
		}
	}
	return slices.Concat(leaks, a.overshadowed(suspects), a.diversions(s, index)), nil
}

// overshadowed finds a local network so wide that it takes in the tunnel's
// subnet, which has no route of its own if the tunnel's address stands alone.
func (a *Audit) overshadowed(examined []netip.Prefix) (leaks []Leak) {
	link, err := net.InterfaceByName(a.tunnel)
	if err != nil {
		return nil
	}
	for _, own := range AddressesOf(link) {
		subnet := Subnet(own)
		addr, ok := sample(subnet, []netip.Prefix{netip.PrefixFrom(own.Addr(), own.Addr().BitLen())})
		expected := slices.ContainsFunc(a.Expected, func(e netip.Prefix) bool { return covers(e, subnet) })
		if !ok || !expected || slices.Contains(examined, subnet) {
			continue
		}
		if exit := Exit(addr); exit != "" && exit != a.tunnel {
			leaks = append(leaks, Leak{fmt.Sprintf("to %v, the tunnel's own subnet,", subnet), exit})
		}
	}
	return leaks
}

// isLocal reports whether p is a network that the user expects to reach directly.
// A hostile one can claim any public range as its own, so only a small one counts.
func (s snapshot) isLocal(p netip.Prefix, inPrivateTunnel bool) bool {
	attached := slices.ContainsFunc(s.routes, func(r route) bool { return r.to == p && !r.gateway.IsValid() && !r.via.IsValid() })
	if attached && isPrivate(p) && !inPrivateTunnel {
		return true
	}
	addrs, _ := net.InterfaceAddrs()
	hasUs := slices.ContainsFunc(addrs, func(addr net.Addr) bool {
		own, _ := netip.ParsePrefix(addr.String())
		return p.Contains(own.Addr())
	})
	hasRouter := slices.ContainsFunc(s.routes, func(r route) bool { return p.Contains(r.gateway) })
	small := p.Bits() >= 64 || (p.Addr().Is4() && p.Bits() >= 29)
	return attached && (hasUs || hasRouter) && (small || isPrivate(p))
}

// diversions finds new rules that take some users, ports or sources past the
// tunnel. Those that go by a mark are how other tunnels get out.
func (a *Audit) diversions(s snapshot, tunnelIndex int) (leaks []Leak) {
	for i, r := range s.rules {
		what := r.selection()
		ahead := slices.ContainsFunc(s.rules[i+1:], func(later rule) bool { return later.family == r.family && s.leadsInto(later.table, tunnelIndex) })
		if what == "" || !ahead || slices.Contains(a.start.rules, r) {
			continue
		}
		for _, p := range a.Expected[:min(len(a.Expected), maxSamples)] {
			addr, _ := sample(p, nil)
			best, found := s.best(r.table, addr, 0)
			if !found || familyOf(addr) != r.family || best.kind != unix.RTN_UNICAST || int(best.device) == tunnelIndex {
				continue
			}
			name, _ := nameOf(int(best.device)) // it may be gone by now
			leaks = append(leaks, Leak{what, name})
			break
		}
	}
	return leaks
}

func (r rule) selection() string {
	switch {
	case r.inverted || r.suppress >= 0:
		return ""
	case r.hasUsers:
		return fmt.Sprintf("of the users %d-%d", r.users[0], r.users[1])
	case r.ports != [2]uint32{}:
		return fmt.Sprintf("to the ports %d-%d", r.ports[0], r.ports[1])
	case r.protocol != 0:
		return fmt.Sprint("of the IP protocol ", r.protocol)
	case r.from.Bits() > 0:
		return "from " + r.from.String()
	}
	return ""
}
