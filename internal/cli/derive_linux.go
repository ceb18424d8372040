package cli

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
func (q *quickTunnel) mainRoutes() (prefixes []netip.Prefix) {
	for _, p := range q.file.Peers {
		if slices.Contains([]string{"", "auto", "main"}, q.file.Table) {
			prefixes = append(prefixes, p.AllowedIPs...)
		}
	}
	return slices.DeleteFunc(prefixes, func(p netip.Prefix) bool { return p.Bits() == 0 })
}

// derive settles what changes in the config, and says what the user may miss.
func (q *quickTunnel) derive(sidecar netip.AddrPort) error {
	f := q.file
	q.changes = wgconf.Changes{
		Peer: q.ServerKey, Endpoint: sidecar, Keepalive: keepalive, ListenPort: f.ListenPort, FwMark: q.host.fixedMark,
		MTU: min(q.status().MTU, cmp.Or(f.MTU, q.status().MTU)),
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
		if prefixes = append(prefixes, p.AllowedIPs...); p.PublicKey != q.ServerKey {
			q.Logger.Warn("this peer is out of reach, since its packets would go undisguised", "peer", p.PublicKey)
		}
	}
	if slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Addr().Is6() }) {
		q.changes.MTU = max(q.changes.MTU, leastIPv6) // or Linux takes IPv6 off the link
	}
	if f.SaveConfig {
		fmt.Fprintf(q.out, "SaveConfig is off for this run, so that %s stays as it is.\n", f.Path)
	}
	if hooks := slices.Clone(f.Hooks); len(hooks) > 0 {
		fmt.Fprintf(q.out, "wg-quick runs the hooks in %s as root: %s.\n", f.Path, strings.Join(slices.Compact(hooks), ", "))
	}
	return nil
}
