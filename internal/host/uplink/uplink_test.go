package uplink

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
)

func prefixes(text string) (all []netip.Prefix) {
	for word := range strings.FieldsSeq(text) {
		all = append(all, netip.MustParsePrefix(word))
	}
	return all
}

func adapter(name, address string, metric uint64, routes string) Adapter {
	a := Adapter{Name: name, Loopback: name == "lo0", Virtual: strings.HasPrefix(name, "utun"), Addresses: []netip.Addr{netip.MustParseAddr(address)}}
	for _, to := range prefixes(routes) {
		a.Routes = append(a.Routes, Route{To: to, Metric: metric})
	}
	return a
}

func scoped(a Adapter) Adapter {
	a.Routes = slices.Clone(a.Routes)
	for i := range a.Routes {
		a.Routes[i].Scoped = true
	}
	return a
}

// boundTo runs the hook in a real dial, and stops that before its first packet.
func boundTo(t *testing.T, tunnel Tunnel, adapters []Adapter, remote string) (name string) {
	stop := errors.New("stop")
	refuse := bypass.Func(func(uintptr) error { return stop })
	hook := tunnel.hook(func() ([]Adapter, error) { return adapters, nil }, func(to string) bypass.Hook {
		name = to
		return refuse
	})
	to := netip.AddrPortFrom(netip.MustParseAddr(remote), 9)
	_, err := transport.Candidate{}.Dialer(to, bypass.Join(hook, refuse)).Dial(t.Context())
	switch {
	case errors.Is(err, syscall.ENETUNREACH):
		return "no route"
	case errors.Is(err, syscall.EAFNOSUPPORT):
		testenv.Skip(t, "needs IPv6")
	case !errors.Is(err, stop):
		t.Fatal(err)
	}
	return name
}

func TestSocketsGoAroundTheTunnel(t *testing.T) {
	const relay = "198.51.100.2"
	known := Tunnel{Name: "wg0", Addresses: prefixes("10.0.0.2/24")}
	wifi := adapter("wifi", "192.168.1.2", 50, "0.0.0.0/0 192.168.1.0/24 ::/0")
	cable := adapter("cable", "192.168.2.2", 25, "0.0.0.0/0")
	ours := adapter("utun5", "10.0.0.2", 0, "0.0.0.0/0 128.0.0.0/1 ::/1")
	another := adapter("utun6", "10.9.0.2", 0, "128.0.0.0/1")
	system := scoped(adapter("utun0", "fe80::1", 0, "::/0"))
	for name, c := range map[string]struct {
		tunnel       Tunnel
		adapters     []Adapter
		remote, want string
	}{
		"before it is up":          {known, []Adapter{wifi}, relay, "wifi"},
		"the lowest metric":        {known, []Adapter{ours, wifi, cable}, relay, "cable"},
		"the longest prefix":       {known, []Adapter{ours, cable, wifi}, "192.168.1.1", "wifi"},
		"each family its own":      {known, []Adapter{ours, cable, wifi}, "2001:db8::2", "wifi"},
		"known by its name":        {known, []Adapter{adapter("wg0", "10.1.1.1", 0, "128.0.0.0/1"), wifi}, relay, "wifi"},
		"a LAN with its address":   {known, []Adapter{ours, adapter("lan", "10.0.0.2", 9, "0.0.0.0/0")}, relay, "lan"},
		"inside another VPN":       {known, []Adapter{ours, wifi, another}, relay, "utun6"},
		"around any, if unknown":   {Tunnel{}, []Adapter{ours, wifi, another}, relay, "wifi"},
		"the primary of two":       {known, []Adapter{scoped(cable), wifi}, relay, "wifi"},
		"the tunnel is primary":    {known, []Adapter{system, ours, scoped(wifi)}, "2001:db8::2", "wifi"},
		"nothing but the tunnel":   {known, []Adapter{system, ours, cable}, "2001:db8::2", "no route"},
		"no network":               {known, nil, relay, ""},
		"a proxy on this machine":  {known, []Adapter{ours, wifi}, "127.0.0.1", ""},
		"a route that rejects all": {known, []Adapter{wifi, adapter("lo0", "127.0.0.1", 0, relay+"/32")}, relay, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := boundTo(t, c.tunnel, c.adapters, c.remote); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAllowedIPs(t *testing.T) {
	if got := fmt.Sprint(allowedOn("windows", prefixes("0.0.0.0/0 10.0.0.0/8 ::/1"))); got != "[0.0.0.0/1 128.0.0.0/1 10.0.0.0/8 ::/1]" {
		t.Errorf("Windows gets %s", got)
	}
	for _, full := range []string{"0.0.0.0/0 ::/0", strings.Join(halves, " ")} {
		holds := func(addr netip.Addr) bool {
			return slices.ContainsFunc(allowedOn("darwin", prefixes(full)), func(p netip.Prefix) bool { return p.Contains(addr) })
		}
		for first := range 256 {
			if holds(netip.AddrFrom4([4]byte{byte(first)})) != (first != 0) {
				t.Errorf("macOS is wrong about %d.0.0.0", first)
			}
		}
		for text, want := range map[string]bool{"::": false, "2001:db8::1": true, "3fff::1": true, "fd00::1": true, "64:ff9b::1": true} {
			if holds(netip.MustParseAddr(text)) != want {
				t.Errorf("macOS is wrong about %s", text)
			}
		}
	}
}
