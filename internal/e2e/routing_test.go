package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

var killSwitch = []string{"--kill-switch"}

func wireguard(nameOrFile string) []string { return []string{"--wireguard", nameOrFile} }

// fullTunnel writes the client's config as docs/routing.md has it.
func (r *rig) fullTunnel() string {
	return r.Client.ConfigFile(netlab.TunnelOptions{Endpoint: sidecar, Full: true, FwMark: mark, MTU: 1344})
}

func endpoints(host string, schemes ...string) (all []firewall.Endpoint) {
	for _, scheme := range schemes {
		e := firewall.Endpoint{Addr: netip.AddrPortFrom(netip.MustParseAddr(host), uint16(ports[scheme])), Protocol: firewall.UDP}
		if slices.Contains([]string{"tcp", "ws", "wss"}, scheme) {
			e.Protocol = firewall.TCP
		}
		all = append(all, e)
	}
	return all
}

// checkFullTunnel pings the server's public addresses, which only a default
// route takes into the tunnel. Inside is a recorder of that tunnel.
func (r *rig) checkFullTunnel(inside *netlab.Recorder, outer []firewall.Endpoint) {
	r.t.Helper()
	r.ping("full tunnel")
	outside := r.Record()
	for _, addr := range []string{netlab.Server4, netlab.Server6} {
		if _, ok := r.Client.FirstPing(addr, patience); !ok {
			r.t.Errorf("no reply from %s", addr)
		}
	}
	r.check(r.echo().Exchange(256 << 10))
	r.none("outside the tunnel", netlab.Leaks(outside.Take(), outer...))
	inner := inside.Take()
	if len(inner) == 0 {
		r.t.Error("nothing was recorded in the tunnel")
	}
	r.none("outer packets in the tunnel", keep(inner, func(p netlab.Packet) bool {
		return slices.ContainsFunc(outer, func(e firewall.Endpoint) bool { return e.Addr == p.To })
	}))
}

func TestFullTunnelUnderWgQuick(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		scheme, host string
		flags        []string
	}{
		{"lwo2", netlab.Server4, nil}, {"lwo2", netlab.Server4, killSwitch}, {"lwo2", netlab.Server6, killSwitch},
		{"tcp", netlab.Server4, nil}, {"tcp", netlab.Server4, killSwitch}, {"wss", netlab.Server6, killSwitch},
	} {
		t.Run(fmt.Sprint(c.scheme, " ", c.host, c.flags), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, netlab.Options{})
			r.Client.Sysctl("net/ipv4/conf/all/rp_filter", "1")
			r.relay(c.scheme)
			config := r.fullTunnel()
			inside := r.Client.RecordTunnel()
			proxy := r.proxy(wireguard(config), r.via(c.host, c.scheme), c.flags)
			r.Client.WgQuick("up", config)
			r.checkFullTunnel(inside, endpoints(c.host, c.scheme))
			if warnings := r.status().Warnings; len(warnings) > 0 {
				t.Errorf("a correct set-up has warnings: %q", warnings)
			}
			r.check(proxy.Stop())
			if tables := r.tables(); strings.Contains(tables, "wgmux") {
				t.Errorf("a clean stop left tables: %s", tables)
			}
		})
	}
}

func (r *rig) tables() string { return r.Client.Run("nft", "list", "tables") }

func TestTunnelTakesMarkFromWg(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"lwo2", "tcp"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, netlab.Options{})
			r.relay(scheme)
			r.client("tunnel", r.via(netlab.Server4, scheme))
			r.ping("before the mark") // so a socket exists already
			inside := r.Client.RecordTunnel()
			name := r.Client.Tunnel
			r.Client.Run("wg", "set", name, "fwmark", fmt.Sprint(mark), "peer", r.Server.PublicKey, "allowed-ips", "0.0.0.0/0,::/0")
			for _, ip := range []string{"ip -4", "ip -6"} {
				r.Client.Run(strings.Fields(fmt.Sprintf("%s route add default dev %s table %d", ip, name, mark))...)
				r.Client.Run(strings.Fields(fmt.Sprintf("%s rule add not fwmark %d table %[2]d", ip, mark))...)
				r.Client.Run(strings.Fields(ip + " rule add table main suppress_prefixlength 0")...)
			}
			if scheme == "tcp" { // for UDP, giving replies the mark is wg-quick's job
				r.Client.Sysctl("net/ipv4/conf/all/src_valid_mark", "1")
				r.Client.Sysctl("net/ipv4/conf/all/rp_filter", "1")
			}
			r.checkFullTunnel(inside, endpoints(netlab.Server4, scheme))
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options      netlab.TunnelOptions
		problem, fix string
	}{
		"no mark": {netlab.TunnelOptions{}, "routing loop", "set FwMark"},
		"no MTU":  {netlab.TunnelOptions{FwMark: mark, MTU: -1}, "is 65456, too large", "set MTU = 1420"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, netlab.Options{})
			r.relay("lwo2")
			c.options.Endpoint = sidecar
			c.options.Full = true
			config := r.Client.ConfigFile(c.options)
			proxy := r.proxy(wireguard(config), r.via(netlab.Server4, "lwo2"))
			r.Client.WgQuick("up", config)
			r.Client.FirstPing(netlab.ServerInside4, patience/200) // gives WireGuard something to send
			waitForLog(proxy, c.problem)
			if w := r.status().Warnings; len(w) != 1 || !strings.Contains(w[0], c.problem) || !strings.Contains(w[0], c.fix) {
				t.Errorf("status warns %q, want %q and %q", w, c.problem, c.fix)
			}
			if table := r.Client.Run(r.wgmux, "status", "--control", r.path("client.sock")); !strings.Contains(table, c.fix) {
				t.Errorf("the table lacks the warning:\n%s", table)
			}
		})
	}
}
