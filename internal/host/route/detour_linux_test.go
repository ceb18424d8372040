package route

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

func TestFollowsTheMainTableAndThenRests(t *testing.T) {
	host := netlab.New(t, netlab.Options{Uplinks: 2}).Client
	host.IP("link add wg0 up type veth peer name end\nlink set end up")
	rules := func() string { return host.Run("sh", "-c", "ip -4 rule; ip -6 rule") }
	before := rules()
	d := New("wg0", 7, nil)
	do := func(f func() error) {
		t.Helper()
		var err error
		host.Do(func() { err = f() })
		if err != nil {
			t.Fatal(err)
		}
	}
	var servers []firewall.Endpoint
	for _, addr := range []string{netlab.Server4, netlab.Server6} {
		servers = append(servers, firewall.Endpoint{Addr: netip.AddrPortFrom(netip.MustParseAddr(addr), 443), Protocol: firewall.UDP})
	}
	do(func() error { return d.Set(servers) })
	if rules() != before {
		t.Errorf("nothing loops, yet the rules are\n%s", rules())
	}

	for _, step := range []struct{ change, want4, want6 string }{
		{"route add 128.0.0.0/1 dev wg0\nroute add ::/1 dev wg0", "via 192.0.2.1 dev up0", "via 2001:db8:c0::1 dev up0"},
		{"route add 198.0.0.0/8 nexthop via 192.0.2.5 nexthop via 192.0.2.1\n" +
			"route add 2000::/3 nexthop via 2001:db8:c1::1 nexthop via 2001:db8:c0::1", "via 192.0.2.5 dev up1", "via 2001:db8:c1::1 dev up1"},
		{"route add 198.51.0.0/16 via inet6 fe80::1 dev up0\nroute add 2001::/16 dev up0 mtu 1300 expires 600", "via inet6 fe80::1 dev up0", "dev up0"},
		{"route add 198.51.100.0/24 via 203.0.113.1 dev up1 onlink\nroute add 2001:db8::/32 via fe80::1 dev up1", "via 203.0.113.1 dev up1", "via fe80::1 dev up1"},
		{"route add 198.51.100.0/25 via 192.0.2.1\nroute add 2001:db8::/33 via ::ffff:192.0.2.1 dev up0 onlink", "via 192.0.2.1 dev up0", "via ::ffff:192.0.2.1 dev up0"},
		{"route del 198.51.100.0/25\nroute del 2001:db8::/33\nrule add ipproto tcp dport 80 table main", "via 203.0.113.1 dev up1", "via fe80::1 dev up1"},
		{"route add 0.0.0.0/0 dev wg0 table 9\nrule add table 9", "via 203.0.113.1 dev up1", "via fe80::1 dev up1"},
		{"link set up0 down\nlink set up1 down", "", ""},
	} {
		host.IP("%s", step.change)
		do(d.Sync)
		for addr, want := range map[string]string{netlab.Server4: step.want4, netlab.Server6: step.want6} {
			got, err := host.Try("ip", "route", "get", addr, "mark", "7")
			if (err != nil) != (want == "") || (err == nil && !strings.Contains(got, want+" table 2003238919")) {
				t.Errorf("after %q: got %s, want %s", step.change, got, want)
			}
		}
		// Each write wakes every watcher, the one that calls Sync included.
		var news func() bool
		do(func() (err error) { news, err = listen(t); return err })
		do(func() error { return d.Set(nil) })
		do(func() error { return d.Set(servers) })
		if news() {
			t.Errorf("after %q: more was written with nothing changed", step.change)
		}
	}
	host.IP("rule del table 9\nrule del ipproto tcp dport 80")
	do(d.Close)
	if routes := host.IP("route show table all"); rules() != before || strings.Contains(routes, "2003238919") {
		t.Errorf("left behind:\n%s%s", rules(), routes)
	}
}

func TestFollowsTheHostsRules(t *testing.T) {
	const up0, up1, none = "via 192.0.2.1 ", "via 192.0.2.5 ", "unreachable"
	host := netlab.New(t, netlab.Options{Uplinks: 2}).Client
	host.IP("route add default via 192.0.2.5 table 100\nroute add throw 198.51.0.0/16 table 101\nroute add default via 192.0.2.5 table 101\n" +
		"route add blackhole default table 102")
	server := netip.MustParseAddr(netlab.Server4)
	d := New("wg0", 7, []netip.Prefix{netip.PrefixFrom(server, 1)})
	for rules, want := range map[string]string{
		"table 100":                                  up1,
		"not fwmark 51820 table 100":                 up1,
		"fwmark 3/3 table 100":                       up1,
		"fwmark 8/8 table 100":                       up0,
		"to 198.51.100.0/24 table 100":               up1,
		"from 192.0.2.6 table 100":                   up0,
		"iif up0 table 100":                          up0,
		"uidrange 0-70000 table 100":                 up1,
		"uidrange 65536-70000 table 100":             up0,
		"ipproto udp dport 443 table 100":            up1,
		"ipproto tcp table 100":                      up0,
		"table 100 suppress_prefixlength 0":          up0,
		"table 101":                                  up0,
		"table 102":                                  none,
		"prohibit":                                   none,
		"goto 32766\nrule add priority 10 table 100": up0,
	} {
		host.IP("rule add priority 10 %s", rules)
		var err error
		host.Do(func() { err = d.Set([]firewall.Endpoint{{Addr: netip.AddrPortFrom(server, 443)}}) })
		got, _ := host.Try("ip", "route", "show", "table", fmt.Sprint(tableOf(7)))
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("with the rule %q: got %q, %v; want %q", rules, got, err, want)
		}
		host.Run("ip", "rule", "flush", "priority", "10")
	}
}

func TestKeepsTheOptionsOfARoute(t *testing.T) {
	const options = "mtu lock 1300 window 9000 hoplimit 9 congctl reno"
	host := netlab.New(t, netlab.Options{}).Client
	host.IP("route add %s via 192.0.2.1 src 192.0.2.2 %s", netlab.Server4, options)
	server := netip.MustParseAddr(netlab.Server4)
	d := New("wg0", 7, []netip.Prefix{netip.PrefixFrom(server, 1)})
	var err error
	host.Do(func() { err = d.Set([]firewall.Endpoint{{Addr: netip.AddrPortFrom(server, 443)}}) })
	got := host.IP("route show table %d", tableOf(7))
	if err != nil || !strings.Contains(got, "src 192.0.2.2 metric 1 "+options) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRuleFromALaterKernel(t *testing.T) {
	want := lookUp(unix.AF_INET, 1000)
	want.mark = exactly(7)
	message, err := want.message().MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	unknown, err := netlink.MarshalAttributes([]netlink.Attribute{{Type: 999, Data: []byte{1}}})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := decodeRule(append(message, unknown...)); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

// listen returns a function that reports whether a rule, or a route outside the
// kernel's own tables, has been announced.
func listen(t *testing.T) (func() bool, error) {
	const ipv6Rule = 1 << (unix.RTNLGRP_IPV6_RULE - 1)
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { unix.Close(fd) })
	return func() bool {
		for b := make([]byte, 4096); ; {
			if n, _ := unix.Read(fd, b); n <= 0 || b[unix.SizeofNlMsghdr+4] < unix.RT_TABLE_MAIN {
				return n > 0
			}
		}
	}, unix.Bind(fd, &unix.SockaddrNetlink{Groups: unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_ROUTE | unix.RTMGRP_IPV4_RULE | ipv6Rule})
}
