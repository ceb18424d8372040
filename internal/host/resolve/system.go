package resolve

import (
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/host/route"
)

// A system is the machine's own idea of names and servers.
type system struct {
	root      fs.FS
	hostsFile string
	tunnels   func() []tunnel
	tunnelDNS []netip.Addr
	// hidesTunnels is set if a tunnel may be up that is not among those.
	hidesTunnels bool
	// native, if set, lists servers on a system that has no resolv.conf.
	native func() []netip.Addr
}

// A tunnel is a WireGuard interface that is up.
type tunnel struct {
	name  string
	index int
	nets  []netip.Prefix
}

func liveTunnels() (tunnels []tunnel) {
	links, _ := net.Interfaces()
	for _, link := range links {
		if link.Flags&net.FlagUp == 0 || !route.IsWireGuard(link.Name) {
			continue
		}
		t := tunnel{name: link.Name, index: link.Index}
		addrs, _ := link.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				t.nets = append(t.nets, prefix)
			}
		}
		tunnels = append(tunnels, t)
	}
	return tunnels
}

// local answers from the hosts file, and for localhost (RFC 6761).
func (s system) local(name string) (addrs []netip.Addr) {
	for _, words := range s.lines(s.hostsFile) {
		addr, err := netip.ParseAddr(words[0])
		if err == nil && slices.ContainsFunc(words[1:], func(w string) bool { return strings.EqualFold(strings.TrimSuffix(w, "."), name) }) {
			addrs = append(addrs, addr.Unmap())
		}
	}
	if addrs == nil && isLocalhost(name) {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	return addrs
}

// upstream returns the servers of the network outside any tunnel, and whether
// it is sure that they are.
func (s system) upstream() (servers []netip.Addr, sure bool) {
	if s.native != nil {
		servers = s.native()
		return servers, len(servers) > 0
	}
	tunnels := s.tunnels()
	inside, outside := s.recorded(tunnels)
	if len(tunnels) > 0 {
		inside = append(inside, s.tunnelDNS...)
	}
	keep := func(addrs []netip.Addr) []netip.Addr {
		return slices.DeleteFunc(distinct(addrs), func(a netip.Addr) bool {
			tunnelled := !slices.Contains(outside, a) && (slices.Contains(inside, a) || within(tunnels, a))
			// A local forwarder's own queries would go into the tunnel.
			return tunnelled || a.IsLoopback()
		})
	}
	listed := s.nameservers("etc/resolv.conf")
	servers = keep(listed)
	if len(servers) > 0 && len(tunnels) == 0 {
		mayBeInside := s.hidesTunnels && slices.ContainsFunc(servers, func(a netip.Addr) bool { return slices.Contains(s.tunnelDNS, a) })
		return servers, !mayBeInside
	}
	for _, behind := range [][]netip.Addr{
		s.nameservers("run/systemd/resolve/resolv.conf"), outside, s.nameservers("run/NetworkManager/no-stub-resolv.conf"), s.behindOpenWrt(),
	} {
		behind = keep(behind)
		if len(behind) > 0 {
			return behind, true
		}
	}
	if len(servers) == 0 { // a forwarder is better than nothing
		servers = slices.DeleteFunc(listed, func(a netip.Addr) bool { return !a.IsLoopback() })
	}
	return servers, false
}

// behindOpenWrt returns the servers that netifd has learnt. On other systems
// any user could write that file.
func (s system) behindOpenWrt() []netip.Addr {
	if _, err := fs.Stat(s.root, "etc/openwrt_release"); err != nil {
		return nil
	}
	return s.nameservers("tmp/resolv.conf.d/resolv.conf.auto")
}

// InUse returns the servers that other programs' queries go to. Behind the stub of
// systemd-resolved, a tunnel's own servers, if they are listed, get them all.
func InUse(tunnelDNS []netip.Addr) []netip.Addr { return thisSystem().inUse(tunnelDNS) }

func (s system) inUse(tunnelDNS []netip.Addr) []netip.Addr {
	if s.native != nil {
		return s.native()
	}
	listed := s.nameservers("etc/resolv.conf")
	if !slices.Contains(listed, netip.AddrFrom4([4]byte{127, 0, 0, 53})) {
		return listed
	}
	behind := s.nameservers("run/systemd/resolve/resolv.conf")
	own := slices.DeleteFunc(slices.Clone(behind), func(a netip.Addr) bool { return !slices.Contains(tunnelDNS, a) })
	if len(own) > 0 {
		return own
	}
	return behind
}

// recorded sorts the servers that resolvconf and systemd-resolved keep for each
// interface into the tunnels' and the others'.
func (s system) recorded(tunnels []tunnel) (inside, outside []netip.Addr) {
	// Debian's resolvconf has "interface"; openresolv has "interfaces" or "keys".
	for _, pattern := range []string{"run/resolvconf/interface*/*", "run/resolvconf/keys/*", "run/systemd/resolve/netif/*"} {
		records, _ := fs.Glob(s.root, pattern)
		for _, record := range records {
			// A record is named wg0, tun.wg0, wg0.suffix, or by the index.
			dotted := "." + path.Base(record) + "."
			if slices.ContainsFunc(tunnels, func(t tunnel) bool {
				return strings.Contains(dotted, "."+t.name+".") || dotted == fmt.Sprintf(".%d.", t.index)
			}) {
				inside = append(inside, s.nameservers(record)...)
			} else {
				outside = append(outside, s.nameservers(record)...)
			}
		}
	}
	return inside, outside
}

func within(tunnels []tunnel, addr netip.Addr) bool {
	return slices.ContainsFunc(tunnels, func(t tunnel) bool {
		return slices.ContainsFunc(t.nets, func(p netip.Prefix) bool { return p.Contains(addr) })
	})
}

// nameservers reads "nameserver A", and systemd-resolved's "SERVERS=A B".
func (s system) nameservers(file string) (addrs []netip.Addr) {
	for _, words := range s.lines(file) {
		if first, ok := strings.CutPrefix(words[0], "SERVERS="); ok {
			words[0] = first
		} else if words[0] != "nameserver" {
			continue
		}
		for _, word := range words {
			if addr, err := netip.ParseAddr(word); err == nil && usable(addr) {
				addrs = append(addrs, addr.Unmap())
			}
		}
	}
	return addrs
}

// lines returns the words of each line that has some. A missing file has none.
func (s system) lines(file string) (lines [][]string) {
	data, _ := fs.ReadFile(s.root, file)
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, words)
		}
	}
	return lines
}
