package route

import (
	"net/netip"
	"testing"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

func TestUnderFullTunnel(t *testing.T) {
	lab := netlab.New(t, netlab.Options{})
	client := lab.Client
	client.WgQuick("up", client.ConfigFile(netlab.TunnelOptions{Full: true, FwMark: 7}))
	client.IP("rule add priority 1 ipproto tcp dport 443 table main\nroute add unreachable 203.0.113.0/24\ntuntap add other mode tun")
	client.Do(func() {
		for _, c := range []struct {
			to       string
			protocol firewall.Protocol
			mark     uint32
			want     string
		}{
			{netlab.Server4 + ":443", firewall.UDP, 0, client.Tunnel},
			{netlab.Server4 + ":443", firewall.UDP, 8, client.Tunnel},
			{netlab.Server4 + ":443", firewall.UDP, 7, "up0"},
			{netlab.Server4 + ":443", firewall.TCP, 0, "up0"},
			{"[::ffff:" + netlab.Server4 + "]:1", firewall.UDP, 7, "up0"},
			{"[" + netlab.Server6 + "]:1", firewall.UDP, 0, client.Tunnel},
			{"[" + netlab.Server6 + "]:1", firewall.TCP, 7, "up0"},
			{"[fe80::1%up0]:1", firewall.UDP, 0, "up0"},
			{"127.0.0.1:1", firewall.UDP, 0, "lo"},
			{"203.0.113.1:1", firewall.UDP, 7, ""},
		} {
			got, err := Device(firewall.Endpoint{Addr: netip.MustParseAddrPort(c.to), Protocol: c.protocol}, c.mark)
			if got != c.want || (err != nil) != (c.want == "") {
				t.Errorf("%+v: got %q, %v", c, got, err)
			}
		}
		for _, name := range []string{client.Tunnel, "up0", "lo", "other", "missing", ""} {
			if got := IsWireGuard(name); got != (name == client.Tunnel) {
				t.Errorf("IsWireGuard(%q) = %v", name, got)
			}
		}
	})
}
