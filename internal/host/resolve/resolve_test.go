package resolve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wgmux/wgmux/firewall"
)

func resolver(t *testing.T, o Options, handlers ...handler) *Resolver {
	for _, h := range handlers {
		o.Servers = append(o.Servers, serve(t, h))
	}
	return newResolver(o, machine(map[string]string{"etc/hosts": "# x\n192.0.2.7 a Pinned.test # b\nfd00::7 pinned.test.\n"}))
}

func expect(t *testing.T, r *Resolver, host, want string) {
	t.Helper()
	if got := fmt.Sprint(r.Lookup(t.Context(), host)); !strings.Contains(got, want) {
		t.Errorf("%s: got %s, want %s", host, got, want)
	}
}

func TestAnswers(t *testing.T) {
	good := answers("10.0.0.1")
	var queries atomic.Int32
	for name, c := range map[string]struct {
		servers []handler
		want    string
	}{
		"interleaved and capped": {
			[]handler{answers(strings.Fields("10.0.0.1 10.0.0.1 10.0.0.2 10.0.0.3 10.0.0.4 10.0.0.5 10.0.0.6 10.0.0.7 fd00::1 fd00::2")...)},
			"[10.0.0.1 fd00::1 10.0.0.2 fd00::2 10.0.0.3 10.0.0.4 10.0.0.5 10.0.0.6]",
		},
		"past bad servers": {[]handler{silent, denies, answers("0.0.0.0", "::"), good}, "[10.0.0.1]"},
		"denied":           {[]handler{denies}, "no such host"},
		"no server":        {nil, "--resolver"},
		"AAAA is dropped": {[]handler{func(m *dnsmessage.Message, tcp bool) bool {
			return m.Questions[0].Type == dnsmessage.TypeA && good(m, tcp)
		}}, "[10.0.0.1]"},
		"first replies are for others": {[]handler{func(m *dnsmessage.Message, tcp bool) bool {
			if queries.Add(1) <= 2 {
				m.ID++
				return answers("10.6.6.6")(m, tcp)
			}
			return good(m, tcp)
		}}, "[10.0.0.1]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expect(t, resolver(t, Options{}, c.servers...), "vpn.test", c.want)
		})
	}
}

func TestWithoutDNS(t *testing.T) {
	r := resolver(t, Options{})
	for host, want := range map[string]string{
		"PINNED.test.": "[192.0.2.7 fd00::7]", "localhost": "[127.0.0.1 ::1]", "a.localhost": "[127.0.0.1 ::1]", "fd00::9": "[fd00::9]",
		"": "not a host name", "a b": "not a host name", "a..b": "not a host name", strings.Repeat("a", 64): "not a host name",
	} {
		expect(t, r, host, want)
	}
}

func TestLookupIsBounded(t *testing.T) {
	r := resolver(t, Options{}, silent, silent)
	r.timeout = 50 * time.Millisecond
	expect(t, r, "vpn.test", "no answer in 50ms")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.Lookup(ctx, "vpn.test"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestHooksSeeEverything(t *testing.T) {
	var allowed atomic.Pointer[[]firewall.Endpoint]
	var sockets, queries atomic.Int32
	allowed.Store(new([]firewall.Endpoint))
	r := resolver(t, Options{
		Firewall: func(set []firewall.Endpoint) error { allowed.Store(&set); return nil },
		Bypass:   func(string, syscall.RawConn) error { sockets.Add(1); return nil },
	}, func(m *dnsmessage.Message, tcp bool) bool {
		queries.Add(1)
		if !slices.ContainsFunc(*allowed.Load(), func(e firewall.Endpoint) bool { return (e.Protocol == firewall.TCP) == tcp }) {
			t.Errorf("a query came while the firewall allowed %v", *allowed.Load())
		}
		m.Truncated = !tcp
		return !tcp || answers("10.0.0.1")(m, tcp)
	})
	var lookups sync.WaitGroup
	for range 5 {
		lookups.Go(func() { expect(t, r, "vpn.test", "[10.0.0.1]") })
	}
	// A query may be resent, so the count of those only has a floor.
	lookups.Wait()
	if len(*allowed.Load()) > 0 || sockets.Load() < 15 || queries.Load() < 10 {
		t.Errorf("%d sockets and %d queries left %v allowed", sockets.Load(), queries.Load(), *allowed.Load())
	}
}

func TestFailedHookSendsNothing(t *testing.T) {
	refused := errors.New("refused")
	for _, o := range []Options{
		{Bypass: func(string, syscall.RawConn) error { return refused }},
		{Firewall: func(set []firewall.Endpoint) error { return map[bool]error{true: refused}[set != nil] }},
	} {
		r := resolver(t, o, func(m *dnsmessage.Message, tcp bool) bool {
			if m.Questions[0].Name.String() != "marker.test." {
				t.Error("a query was sent")
			}
			return denies(m, tcp)
		})
		if _, err := r.Lookup(t.Context(), "vpn.test"); !errors.Is(err, refused) {
			t.Errorf("got %v", err)
		}
		// The server reads in order, so by now it has seen any earlier query.
		expect(t, resolver(t, Options{Servers: r.fixed}), "marker.test", "no such host")
	}
}

func TestWithdrawalIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		g := &gate{log: slog.New(slog.DiscardHandler), hook: func([]firewall.Endpoint) error {
			return map[int32]error{2: errors.ErrUnsupported, 3: errors.ErrUnsupported}[calls.Add(1)]
		}}
		g.beginLookup()
		_ = g.allow(firewall.Endpoint{})
		g.endLookup()
		time.Sleep(time.Minute)
		if calls.Load() != 4 {
			t.Errorf("got %d calls, want one to allow and three to withdraw", calls.Load())
		}
	})
}

func TestLastGoodAnswer(t *testing.T) {
	var log bytes.Buffer
	o := Options{StateDir: filepath.Join(t.TempDir(), "new"), Logger: slog.New(slog.NewTextHandler(&log, nil))}
	expect(t, resolver(t, o, answers("10.0.0.1")), "vpn.test", "[10.0.0.1]")
	restarted := resolver(t, o, denies)
	if got := fmt.Sprint(restarted.Remembered("VPN.test."), restarted.Remembered("other.test")); got != "[10.0.0.1] []" {
		t.Errorf("remembered %s", got)
	}
	expect(t, restarted, "vpn.test", "[10.0.0.1] <nil>")

	path := filepath.Join(o.StateDir, storeFile)
	for _, damage := range []string{"", `{"version":1,"ans`, `{"version":2}`, `{"version":1,"answers":[{"name":"vpn.test","addresses":[""]}]}`} {
		if err := os.WriteFile(path, []byte(damage), 0o600); err != nil {
			t.Fatal(err)
		}
		log.Reset()
		r := resolver(t, o, answers("10.0.0.2"))
		if r.Remembered("vpn.test") != nil || !strings.Contains(log.String(), "ignoring") {
			t.Errorf("%q: logged %q", damage, &log)
		}
		expect(t, r, "vpn.test", "[10.0.0.2]")
	}
	o.StateDir = path // a file, so nothing can be written under it
	r := resolver(t, o, answers("10.0.0.3"))
	expect(t, r, "vpn.test", "[10.0.0.3]")
	if r.Remembered("vpn.test") == nil || !strings.Contains(log.String(), "cannot save") {
		t.Errorf("logged %q", &log)
	}
}

func TestSystemServers(t *testing.T) {
	type files = map[string]string
	const (
		conf     = "etc/resolv.conf"
		resolved = "run/systemd/resolve/resolv.conf"
	)
	ns := func(addrs string) string {
		return "search lan\nnameserver " + strings.ReplaceAll(addrs, " ", "\nnameserver ")
	}
	const netifd = "tmp/resolv.conf.d/resolv.conf.auto"
	up := []tunnel{{"wg0", 9, []netip.Prefix{netip.MustParsePrefix("10.64.0.2/24")}}}
	dir := t.TempDir()
	// Each step is a restart, with the state of the one before.
	for _, step := range []struct {
		name    string
		files   files
		tunnels []tunnel
		want    string
	}{
		{"only a forwarder", files{conf: ns("127.0.0.1")}, nil, "[127.0.0.1:53]"},
		{"plain", files{conf: ns("192.0.2.1 fe80::1%eth0")}, nil, "[192.0.2.1:53 [fe80::1%eth0]:53]"},
		{"resolved", files{conf: ns("127.0.0.53"), resolved: ns("192.0.2.2")}, nil, "[192.0.2.2:53]"},
		{"resolved under a tunnel", files{
			conf: ns("127.0.0.53"), resolved: ns("203.0.113.1 192.0.2.3"), "run/systemd/resolve/netif/9": "SERVERS=203.0.113.1",
		}, up, "[192.0.2.3:53]"},
		{"resolvconf under a tunnel", files{
			conf: ns("203.0.113.1"), "run/resolvconf/interface/tun.wg0": ns("203.0.113.1"), "run/resolvconf/interface/eth0.dhclient": ns("192.0.2.4"),
		}, up, "[192.0.2.4:53]"},
		{"openresolv, one server for both", files{
			conf: ns("192.0.2.5"), "run/resolvconf/interfaces/wg0": ns("192.0.2.5"), "run/resolvconf/interfaces/eth0": ns("192.0.2.5"),
		}, up, "[192.0.2.5:53]"},
		{"NetworkManager", files{conf: ns("127.0.1.1"), "run/NetworkManager/no-stub-resolv.conf": ns("192.0.2.6")}, nil, "[192.0.2.6:53]"},
		{"only the tunnel's record", files{conf: ns("203.0.113.1"), "run/resolvconf/keys/wg0": ns("203.0.113.1")}, up, "[192.0.2.6:53]"},
		{"overwritten by the tunnel", files{conf: ns("10.64.0.1")}, up, "[192.0.2.6:53]"},
		{"overwritten by who knows", files{conf: ns("192.0.2.7")}, up, "[192.0.2.6:53 192.0.2.7:53]"},
		{"resolved, with its records closed to us", files{conf: ns("127.0.0.53"), resolved: ns("203.0.113.53 192.0.2.9")}, up, "[192.0.2.9:53]"},
		{"overwritten by a hook", files{conf: ns("203.0.113.53")}, up, "[192.0.2.9:53]"},
		{"another network", files{conf: ns("192.0.2.8")}, nil, "[192.0.2.8:53]"},
		{"OpenWrt", files{conf: ns("127.0.0.1"), "etc/openwrt_release": "", netifd: ns("10.64.0.1 192.0.2.10")}, up, "[192.0.2.10:53]"},
		{"OpenWrt's file on another system", files{conf: ns("127.0.0.1"), netifd: ns("192.0.2.11")}, up, "[192.0.2.10:53 127.0.0.1:53]"},
	} {
		o := Options{StateDir: dir, TunnelDNS: []netip.Addr{netip.MustParseAddr("203.0.113.53")}}
		if got := fmt.Sprint(newResolver(o, machine(step.files, step.tunnels...)).servers()); got != step.want {
			t.Errorf("%s: got %s, want %s", step.name, got, step.want)
		}
	}
}

func TestAHiddenTunnelsServerIsAskedLast(t *testing.T) {
	o := Options{StateDir: t.TempDir(), TunnelDNS: []netip.Addr{netip.MustParseAddr("10.64.0.1")}}
	var got []netip.AddrPort
	for _, server := range []string{"192.0.2.1", "10.64.0.1"} {
		mac := machine(map[string]string{"etc/resolv.conf": "nameserver " + server})
		mac.hidesTunnels = true
		got = newResolver(o, mac).servers()
	}
	if fmt.Sprint(got) != "[192.0.2.1:53 10.64.0.1:53]" {
		t.Errorf("got %v", got)
	}
}

func FuzzParsers(f *testing.F) {
	q := query{1, "vpn.test.", dnsmessage.TypeA}
	request, _ := q.pack()
	f.Add(answers("10.0.0.1").reply(request, false))
	f.Add([]byte(`{"version":1,"servers":["::1"],"answers":[{"name":"a","addresses":["::1"]}]}`))
	f.Add([]byte("nameserver 10.0.0.1\nSERVERS=::2\n::1 a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		addrs, _ := q.read(data)
		saved, _ := decodeState(bytes.NewReader(data))
		sys := machine(map[string]string{"etc/hosts": string(data), "etc/resolv.conf": string(data)})
		servers, _ := sys.upstream()
		if len(addrs) > maxAddrs || slices.Contains(slices.Concat(addrs, saved.Servers, servers, sys.local("a")), netip.Addr{}) {
			t.Errorf("got %v, %v, %v", addrs, saved, servers)
		}
	})
}
