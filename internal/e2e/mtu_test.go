package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

func TestFullSizePackets(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{}) // its server has an MTU of 1420
	r.signModule("reverse")
	r.secret = true
	schemes := slices.Sorted(maps.Keys(ports))
	r.relay(schemes...)
	r.Client.WireGuard(netlab.TunnelOptions{Endpoint: sidecar})

	recorders := []*netlab.Recorder{r.Record(), r.Middle.RecordDevice("up0"), r.Middle.RecordDevice("wan"), r.Server.RecordDevice("wan")}
	fragments := func() (all []netlab.Packet) {
		for _, recorder := range recorders {
			all = append(all, keep(recorder.Take(), func(p netlab.Packet) bool { return p.Fragment })...)
		}
		return all
	}
	ping := func(from *netlab.Host, to, fragment string, size int) {
		t.Helper()
		from.Run("ping", "-n", "-c", "3", "-i", "0.01", "-w", "30", "-M", fragment, "-s", fmt.Sprint(size), to)
	}
	for _, host := range []string{netlab.Server4, netlab.Server6} {
		ping(r.Client, host, "dont", 2000)
		if len(fragments()) == 0 {
			t.Fatalf("the recorders miss fragments to %s", host)
		}
		for _, scheme := range schemes {
			proxy := r.proxy(r.keys(), r.via(host, scheme))
			mtu := r.status().MTU
			what := fmt.Sprintf("%s to %s at MTU %d", scheme, host, mtu)
			r.Client.IP("link set %s mtu %d", r.Client.Tunnel, mtu)
			r.ping(what)
			const (
				headers4 = 20 + 8
				headers6 = 40 + 8
			)
			ping(r.Client, netlab.ServerInside4, "do", mtu-headers4)
			ping(r.Client, netlab.ServerInside6, "do", mtu-headers6)
			ping(r.Server, netlab.ClientInside4, "do", mtu-headers4)
			ping(r.Server, netlab.ClientInside6, "do", mtu-headers6)
			r.none(what+": fragments", fragments())
			if n := r.status().Oversize; n > 0 {
				t.Errorf("%s: %d packets counted as oversize", what, n)
			}
			r.check(proxy.Stop())
		}
	}
}
