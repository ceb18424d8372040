package tunnel

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

const (
	keepalive = 25 // seconds; it also makes WireGuard handshake at once
	leastIPv6 = 1280
)

// mainRoutes returns the routes of wg-quick's that take marked packets too.
func mainRoutes(f *wgconf.File) (prefixes []netip.Prefix) {
	for _, p := range f.Peers {
		if slices.Contains([]string{"", "auto", "main"}, f.Table) {
			prefixes = append(prefixes, p.AllowedIPs...)
		}
	}
	return slices.DeleteFunc(prefixes, func(p netip.Prefix) bool { return p.Bits() == 0 })
}

// derive settles what changes in the config, and says what the user may miss.
func (q *quickTunnel) derive(sidecar netip.AddrPort) error {
	f := q.file
	mtu := q.client.MTU()
	q.changes = wgconf.Changes{
		Peer: q.env.ServerKey, Endpoint: sidecar, Keepalive: keepalive, ListenPort: f.ListenPort, FwMark: q.host.fixedMark,
		MTU: min(mtu, cmp.Or(f.MTU, mtu)),
	}
	if f.ListenPort == 0 || f.ListenPort == sidecar.Port() { // the guard must know it beforehand
		socket, err := net.ListenUDP("udp", nil)
		if err != nil {
			return err
		}
		q.changes.ListenPort = socket.LocalAddr().(*net.UDPAddr).AddrPort().Port()
		socket.Close()
	}
	prefixes := slices.Clone(f.Addresses)
	for _, p := range f.Peers {
		prefixes = append(prefixes, p.AllowedIPs...)
		if p.PublicKey != q.env.ServerKey {
			q.log.Warn("this peer is out of reach, since its packets would go undisguised", "peer", p.PublicKey)
		}
	}
	if slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Addr().Is6() }) {
		q.changes.MTU = max(q.changes.MTU, leastIPv6) // or Linux takes IPv6 off the link
	}
	if f.SaveConfig {
		q.user.Tell(fmt.Sprintf("SaveConfig is off for this run, so that %s stays as it is.", f.Path))
	}
	if hooks := slices.Clone(f.Hooks); len(hooks) > 0 {
		q.user.Tell(fmt.Sprintf("wg-quick runs the hooks in %s as root: %s.", f.Path, strings.Join(slices.Compact(hooks), ", ")))
	}
	return nil
}
