//go:build linux && amd64 && !race

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// TestKernelWireGuard runs itself in an emulated machine, unless this one is
// said to have WireGuard. It is not parallel: emulation would starve the others.
func TestKernelWireGuard(t *testing.T) {
	if os.Getenv("WGMUX_TEST_KERNEL") == "" {
		runInGuest(t, guestInit, netlab.Wgmux(t))
		return
	}
	r := newRig(t, netlab.Options{})
	r.secret = true
	r.Client.Sysctl("net/ipv4/conf/all/rp_filter", "1")
	r.relay("veil", "tcp")
	config := r.fullTunnel()
	inside := r.Client.RecordTunnel()
	proxy := r.proxy(wireguard(config), r.via(netlab.Server4, "veil"), killSwitch)
	probe := r.startLeakProbe()
	r.Client.WgQuick("up", config)
	r.checkFullTunnel(inside, endpoints(netlab.Server4, "veil"))
	r.checkBatchesReachTheKernel()

	// The keys, the mark and the name now come from the kernel.
	proxy.Kill()
	r.proxy(wireguard(r.Client.Tunnel), r.via(netlab.Server6, "tcp"), killSwitch)
	r.checkFullTunnel(inside, endpoints(netlab.Server6, "tcp"))
	probe.wantOnly("on kernel WireGuard", append(endpoints(netlab.Server4, "veil"), endpoints(netlab.Server6, "tcp")...)...)
}

// checkBatchesReachTheKernel runs a bulk transfer both ways. TCP would hide the
// loss of segmentation-offload batches, so it counts what WireGuard accepted.
func (r *rig) checkBatchesReachTheKernel() {
	r.t.Helper()
	const size = 2 << 20
	echo := r.echo()
	for name, h := range map[string]*netlab.Host{"client": r.Client, "server": r.Server} {
		var port uint16
		_, err := fmt.Sscan(h.Run("wg", "show", h.Tunnel, "listen-port"), &port)
		r.check(err)
		accepted := func() (n int) {
			_, err := fmt.Sscan(strings.Fields(h.Run("wg", "show", h.Tunnel, "transfer"))[1], &n)
			r.check(err)
			return n
		}
		local := h.RecordDevice("lo")
		before := accepted()
		start := time.Now()
		r.check(echo.Exchange(size))
		took := time.Since(start)
		got := accepted() - before
		var single, batched int
		for _, p := range keep(local.Take(), func(p netlab.Packet) bool { return p.To.Port() == port }) {
			if p.Length > 1500 {
				batched += p.Length
			} else {
				single += p.Length
			}
		}
		r.t.Logf("2 MiB each way in %v; the %s's WireGuard was sent %d bytes singly and %d in batches, and accepted %d",
			took.Round(time.Millisecond), name, single, batched, got)
		if batched == 0 || got < single+batched/2 {
			r.t.Errorf("batches do not reach the %s's WireGuard", name)
		}
	}
}
