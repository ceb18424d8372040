package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// resolvconf stands in for openresolv, which writes only after a change, or when told to.
const resolvconf = `#!/bin/sh
old=$(cat /run/servers 2>/dev/null)
case $1 in -a) cat >/run/servers ;; -d) : >/run/servers ;; esac
if [ $1 = -u ] || [ "$old" != "$(cat /run/servers)" ]; then cat /run/servers >/etc/resolv.conf; fi
`

func (s *site) quiet(up *netlab.Process) {
	s.t.Helper()
	var last []string
	defer func() {
		if len(last) > 0 {
			s.t.Logf("the warnings are %q", last)
		}
	}()
	up.WaitFor("the warnings to go", func() bool {
		last = s.report().Warnings
		return len(last) == 0
	})
}

func TestUpRepairsWhatItOwns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ edits, changes []string }{
		"default routes": {changes: []string{
			"ip rule del table 51820", "ip -6 rule del table main suppress_prefixlength 0", "ip route flush table 51820",
			"ip route replace default dev up0 table 51820", "ip link set wg0 down", "ip addr flush dev wg0 scope global",
			"nft delete table inet wgmux_up_wg0", "cp /dev/null /etc/resolv.conf",
		}},
		"halves": {edits: halves, changes: []string{"ip route del 128.0.0.0/1", "ip -6 route del ::/1", "ip rule del fwmark 0x77"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).withRelay(netlab.Server4)
			s.client.write("/bin/resolvconf", resolvconf)
			s.client.writeWireGuard(directly, slices.Concat(c.edits, with("DNS = "+netlab.ServerInside4+", example.test"))...)
			before := s.client.network()
			up := s.client.start("wgmux up wg0")
			s.carries(up)
			state := func() string {
				lines := strings.Split(strings.ReplaceAll(s.client.network(), " proto static", "")+s.client.read("/etc/resolv.conf"), "\n")
				slices.Sort(lines)
				return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "fe80::") }), "\n")
			}
			want := state()
			for _, change := range c.changes {
				s.client.sh(change)
				up.WaitFor("the repair of: "+change, func() bool { return state() == want })
			}
			waitForLog(up, "put that back")
			s.carries(up)
			s.quiet(up)
			s.check(up.Stop())
			s.restored(before)
		})
	}
}

func TestUpWarnsOfWhatPassesBesideIt(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	// None of these is a surprise.
	s.client.IP("route add 172.20.0.0/16 via 192.0.2.1\naddr add 192.168.7.2/24 dev up1")
	s.client.writeWireGuard(directly, with("PostUp = ip route add 198.18.0.0/24 via 192.0.2.1")...)
	up := s.client.start("wgmux up wg0")
	s.carries(up)
	s.client.IP("addr add 172.17.0.1/16 dev up1\nroute add blackhole 203.0.113.0/25\nrule add priority 1 fwmark 0x80000/0xff0000 table main")

	for change, want := range map[string]string{
		"route VERB 0.0.0.0/1 via 192.0.2.1":                 "to 0.0.0.0/1 leaks by up0",
		"route VERB 203.0.113.200 via 192.0.2.5":             "to 203.0.113.200/32 leaks by up1",
		"route VERB 2001:db8:9::/48 dev up0":                 "to 2001:db8:9::/48 leaks by up0",
		"route VERB 10.99.0.0/25 via 192.0.2.1":              "to 10.99.0.0/25 leaks by up0",
		"addr VERB 198.19.0.2/24 dev up0":                    "to 198.19.0.0/24 leaks by up0",
		"rule VERB priority 9 table main":                    "to 0.0.0.0/0 leaks by up0",
		"rule VERB priority 9 to 198.19.1.0/24 table main":   "to 198.19.1.0/24 leaks by up0",
		"rule VERB priority 9 uidrange 1000-1000 table main": "of the users 1000-1000 leaks by up0",
	} {
		s.client.IP("%s", strings.Replace(change, "VERB", "add", 1))
		up.WaitFor(want, func() bool { return strings.Contains(strings.Join(s.report().Warnings, "\n"), want) })
		waitForLog(up, want)
		s.client.IP("%s", strings.Replace(change, "VERB", "del", 1))
		s.quiet(up)
	}
	s.client.write("/etc/resolv.conf", "nameserver 192.168.7.1\n")
	s.warns(up, "DNS to 192.168.7.1 leaks by up1")
	s.check(up.Stop())

	before := s.client.network() // in which a rule has priority 1
	s.client.writeWireGuard(directly, halves[0], "0.0.0.0/0")
	up = s.client.start("wgmux up wg0")
	s.warns(up, "IPv6 traffic leaks by up0")
	s.check(up.Stop())
	s.restored(before)

	s.client.IP("addr add 10.0.0.5/8 dev up1\nrule del priority 1")
	s.client.writeWireGuard(directly, "10.99.0.2/24", "10.99.0.2/32")
	up = s.client.start("wgmux up --kill-switch --allow-lan wg0")
	s.warns(up, "to 10.99.0.0/24, the tunnel's own subnet, would leak by up1")
	waitForLog(up, "--allow-lan does not cover 2001:db8:c0::/64")
}

func TestUpNamesALoopThroughAnotherVPN(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.withOuterVPN()
	s.client.write("/etc/wireguard/outer.conf", strings.Replace(s.client.read("/etc/wireguard/outer.conf"), "192.0.2.1:", "198.51.100.99:", 1))
	s.client.sh("wg-quick up outer")
	s.client.writeWireGuard(directly)
	s.warns(s.client.start("wgmux up wg0"), "route 198.51.100.99 around the tunnel")
}

func TestUpKeepsTheRelaysNameFromTheTunnelsDNS(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.serveDNS(netlab.Server4) // before init takes that port
	s.withRelay(relayName)
	// As systemd-resolved, with its record of each link closed to us.
	s.client.write("/etc/resolv.conf", "nameserver 127.0.0.53\n")
	s.client.write("/run/systemd/resolve/resolv.conf", "nameserver "+netlab.Server4+"\n")
	s.client.write("/bin/resolvconf", "#!/bin/sh\nif [ $1 = -a ]; then cat >>/run/systemd/resolve/resolv.conf; fi\n")
	s.client.writeWireGuard(directly, with("DNS = 198.51.100.53")...)
	outside := s.Record()
	up := s.client.start("wgmux up wg0")
	s.carries(up)
	s.fails(s.client.start("wgmux doctor"), "no answer from [198.51.100.53]") // and it looks the name up again
	s.none("queries to the tunnel's server", keep(outside.Take(), func(p netlab.Packet) bool { return p.To.Addr().String() == "198.51.100.53" }))
}
