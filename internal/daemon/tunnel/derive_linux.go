package tunnel

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// mainRoutes returns the routes of wg-quick's that take marked packets too.
func mainRoutes(f *wgconf.File) []netip.Prefix {
	if !slices.Contains([]string{"", "auto", "main"}, f.Table) {
		return nil
	}
	return slices.DeleteFunc(f.AllowedIPs(), func(p netip.Prefix) bool { return p.Bits() == 0 })
}

// derive settles what changes in the config, and says what the user may miss.
func (q *quickTunnel) derive() error {
	f := q.file
	q.changes = wgconf.Changes{
		Sidecars: q.sidecars.addrs, Keepalive: keepalive, ListenPort: f.FinalPort(), FwMark: q.host.fixedMark,
		MTU: q.mtu(), Hooks: f.Commands(),
	}
	if q.changes.ListenPort == 0 || q.sidecars.hasPort(q.changes.ListenPort) { // the guard must know it beforehand
		socket, err := net.ListenUDP("udp", nil)
		if err != nil {
			return err
		}
		q.changes.ListenPort = socket.LocalAddr().(*net.UDPAddr).AddrPort().Port()
		socket.Close()
	}
	if f.SaveConfig {
		q.user.Tell(fmt.Sprintf("SaveConfig is off for this run, so that %s stays as it is.", f.Path))
	}
	if hooks := slices.Clone(f.Hooks); len(hooks) > 0 {
		q.user.Tell(fmt.Sprintf("wg-quick runs the hooks in %s as root: %s.", f.Path, strings.Join(slices.Compact(hooks), ", ")))
	}
	return nil
}

func (q *quickTunnel) mtu() int {
	mtu := q.peers().mtu()
	mtu = min(mtu, cmp.Or(q.file.MTU, mtu))
	return max(mtu, q.leastMTU())
}

// leastMTU returns how low the interface's MTU may go.
func (q *quickTunnel) leastMTU() int {
	return leastMTU(slices.Concat(q.file.Addresses, q.file.AllowedIPs()))
}

// findDirect looks up the Endpoint of each peer that has no link. Left to wg(8),
// that would fail under the kill switch.
func (q *quickTunnel) findDirect(ctx context.Context) {
	q.changes.Direct = map[transport.Key]netip.AddrPort{}
	var failures []string
	for _, p := range q.file.Peers {
		_, disguised := q.sidecars.addrs[p.PublicKey]
		host, port, err := net.SplitHostPort(p.Endpoint)
		if disguised || err != nil { // it has no Endpoint
			continue
		}
		addrs, err := q.host.resolver.Lookup(ctx, host)
		if err != nil {
			failures = append(failures, fmt.Sprintf("the peer %v is out of reach until the next start: %v", p.PublicKey, err))
			continue
		}
		number, _ := strconv.ParseUint(port, 10, 16) // the parser has made it one
		q.changes.Direct[p.PublicKey] = netip.AddrPortFrom(addrs[0], uint16(number))
	}
	q.host.notice("endpoints", failures...)
}
