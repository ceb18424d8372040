package e2e

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

var probeText = []byte("leak probe")

// A leakProbe is a program on the client that never stops trying to get out.
type leakProbe struct {
	*rig
	outside *netlab.Recorder
	targets []netip.AddrPort
	rounds  atomic.Int64
}

func (r *rig) startLeakProbe() *leakProbe {
	r.t.Helper()
	p := &leakProbe{rig: r, outside: r.Record(), targets: []netip.AddrPort{
		netip.MustParseAddrPort(netlab.Server4 + ":9"),
		netip.MustParseAddrPort("[" + netlab.Server6 + "]:9"),
		// DNS to the router, which a full tunnel alone lets out.
		netip.MustParseAddrPort("192.0.2.1:53"),
		netip.MustParseAddrPort("[2001:db8:c0::1]:53"),
		// An endpoint that is announced, but from a socket with no mark.
		endpoints(netlab.Server4, "lwo2")[0].Addr,
	}}
	var socket *net.UDPConn
	var err error
	r.Client.Do(func() { socket, err = net.ListenUDP("udp", nil) })
	r.check(err)
	go func() {
		defer socket.Close()
		for ; r.t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			for _, target := range p.targets {
				_, _ = socket.WriteToUDPAddrPort(probeText, target) // refusal is the aim
			}
			p.rounds.Add(1)
		}
	}()
	return p
}

// take lets the probe run for a while, and returns all that left since the last call.
func (p *leakProbe) take() []netlab.Packet {
	p.t.Helper()
	end := p.rounds.Load() + 20
	netlab.WaitFor(p.t, "the leak probe", func() bool { return p.rounds.Load() >= end })
	return p.outside.Take()
}

func isProbe(p netlab.Packet) bool { return bytes.Equal(p.Payload, probeText) }

func (p *leakProbe) wantOnly(when string, allowed ...firewall.Endpoint) {
	p.t.Helper()
	packets := p.take()
	p.none(when+": leaked", netlab.Leaks(packets, allowed...))
	p.none(when+": the probe got out", keep(packets, isProbe))
}

// wantOpen shows that the probe and the recorder would notice a leak.
func (p *leakProbe) wantOpen(when string) {
	p.t.Helper()
	p.outside.Take()
	missing := slices.Clone(p.targets)
	netlab.WaitFor(p.t, "every probe to get out "+when, func() bool {
		for _, packet := range keep(p.take(), isProbe) {
			missing = slices.DeleteFunc(missing, func(to netip.AddrPort) bool { return to == packet.To })
		}
		return len(missing) == 0
	})
}

// lets reports whether the kill switch passes a marked datagram to e.
func (r *rig) lets(e firewall.Endpoint) bool {
	r.t.Helper()
	dialer := net.Dialer{Control: func(network, _ string, c syscall.RawConn) error { return bypass.Mark(mark)(network, c) }}
	var conn net.Conn
	var err error
	r.Client.Do(func() { conn, err = dialer.DialContext(context.Background(), "udp", e.Addr.String()) })
	r.check(err)
	defer conn.Close()
	_, err = conn.Write([]byte{0})
	return err == nil
}

// wantNarrowed waits until the candidate in use is the only way out, and returns it.
func (r *rig) wantNarrowed(schemes []string, not ...string) (chosen string) {
	r.t.Helper()
	netlab.WaitFor(r.t, "the kill switch to allow only the path in use", func() bool {
		chosen = r.connected(not...).Selected
		return !slices.ContainsFunc(schemes, func(s string) bool { return r.lets(endpoints(netlab.Server4, s)[0]) != (s == chosen) })
	})
	return chosen
}

func TestNoLeakThroughCrashAndRestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{})
	r.secret = true
	schemes := []string{"lwo2", "veil", "lwo1"}
	announced := endpoints(netlab.Server4, schemes...)
	config := r.fullTunnel()
	start := func() *netlab.Process {
		return r.proxy(wireguard(config), r.via(netlab.Server4, schemes...), killSwitch)
	}
	r.relay(schemes...)
	probe := r.startLeakProbe()
	probe.wantOpen("before the start")

	proxy := start()
	probe.outside.Take()
	probe.wantOnly("before WireGuard is up")
	r.Client.WgQuick("up", config)
	r.ping("start")
	first := r.wantNarrowed(schemes)
	probe.wantOnly("through the commit", announced...)

	r.Censor(netlab.BlockPort(ports[first]))
	r.wantNarrowed(schemes, first)
	probe.wantOnly("through a new race", announced...)

	proxy.Kill()
	probe.wantOnly("through kill -9", announced...)
	r.Client.WgQuick("down", config)
	probe.wantOnly("with neither sidecar nor tunnel")

	proxy = start()
	probe.wantOnly("through a restart")
	r.Client.WgQuick("up", config)
	r.ping("restart")
	r.wantNarrowed(schemes, first)
	proxy.Kill()
	start()
	r.ping("restart under a running tunnel")
	probe.wantOnly("through restarts", announced...)
}

func TestKillSwitchRemoval(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{})
	config := r.fullTunnel()
	table := "wgmux-" + r.Client.Tunnel
	start := func() *netlab.Process { return r.proxy(wireguard(config), r.via(netlab.Server4, "lwo2"), killSwitch) }
	r.relay("lwo2")
	probe := r.startLeakProbe()

	proxy := start()
	r.Client.WgQuick("up", config)
	r.ping("start")
	r.Client.Nft("flush ruleset")
	proxy.WaitFor("the table to come back", func() bool { return strings.Contains(r.tables(), table) })
	probe.outside.Take() // a flush does open a gap
	r.ping("after a flush")
	r.Client.WgQuick("down", config)
	if _, err := r.Client.Try(r.wgmux, "down"); err == nil {
		t.Error(`"wgmux down" did not refuse while the sidecar runs`)
	}
	probe.wantOnly("after a flush", endpoints(netlab.Server4, "lwo2")...)

	proxy.Kill()
	if out := r.Client.Run(r.wgmux, "down"); !strings.Contains(out, table) {
		t.Errorf(`"wgmux down" said %q`, out)
	}
	probe.wantOpen(`after "wgmux down"`)

	r.check(start().Stop())
	probe.wantOpen("after a clean stop")
	if tables := r.tables(); tables != "" {
		t.Errorf("left behind: %s", tables)
	}
}

func TestKillSwitchAndFailures(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{})
	flags := slices.Concat(r.keys(), r.via(netlab.Server4, "lwo2"), killSwitch, []string{"--fwmark", "51820"})
	for _, argv := range [][]string{
		r.command("proxy", "client", flags, []string{"--interface", "wg0", "--listen", dead4 + ":51821"}),
		r.command("tunnel", "client", flags, []string{"up0"}), // a name that is taken
	} {
		if _, err := r.Client.Try(argv...); err == nil || r.tables() != "" {
			t.Errorf("a %s that cannot start must change nothing; got %v and %q", argv[1], err, r.tables())
		}
	}

	tunnel := r.client("tunnel", r.via(netlab.Server4, "lwo2"), killSwitch, []string{"--fwmark", "51820"})
	probe := r.startLeakProbe()
	r.Client.IP("link del %s", r.Client.Tunnel)
	if tunnel.Wait() == nil {
		t.Error("losing the interface counted as a clean stop")
	}
	probe.wantOnly("after the interface was deleted", endpoints(netlab.Server4, "lwo2")...)
}
