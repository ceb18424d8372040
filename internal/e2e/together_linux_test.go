package e2e

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// These tests use two features at once, each of which has tests of its own.

func TestAPushedRangeHopsUnderTheKillSwitch(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	added := fmt.Sprintf("Via = veil://[%s]:4100-4115#range\n[Relay]\nListen = veil://:4100-4115\n", netlab.Server6)
	_, up := s.pushAddresses(added)

	outside := s.Record()
	const noIPv4 = "meta nfproto ipv4 drop"
	s.Censor(noIPv4)
	s.carries(up)
	waitForLog(up, "Connected over range")
	first := s.portInUse()
	s.Censor(noIPv4, netlab.BlockPort(first))
	s.carries(up)
	if s.portInUse() == first {
		t.Errorf("port %d is blocked, and still in use", first)
	}

	var pushed []firewall.Endpoint
	for port := uint16(4100); port <= 4115; port++ {
		pushed = append(pushed, firewall.Endpoint{Addr: netip.AddrPortFrom(netip.MustParseAddr(netlab.Server6), port), Protocol: firewall.UDP})
	}
	s.none("leaks", keep(netlab.Leaks(outside.Take(), pushed...), func(p netlab.Packet) bool { return p.To.Addr().String() != netlab.Server4 }))
	s.check(up.Stop())
}

func TestLeavesASlowedPathForAnOfferedModule(t *testing.T) {
	r := newOfferRig(t)
	line := r.Line(0)
	line.Set(netlab.Traffic{}, poorLink)
	r.configure(r.offered())
	r.client("proxy", r.onlyVeil())
	r.offers("mod accepted 1")

	line.Set(netlab.Traffic{Port: uint16(ports["veil"])}, netlab.Conditions{Kbit: 256})
	r.Bulk(netlab.ServerInside4, true)
	if s := r.connected("veil"); s.Selected != "mod" {
		t.Errorf("status: %+v", s)
	}
}

func TestABondShiftsItsLoadFromASlowedPath(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{Uplinks: 2})
	lines := []*netlab.Line{r.Line(0), r.Line(1)}
	clean := netlab.Conditions{Delay: poorLink.Delay, Kbit: poorLink.Kbit}
	slowed := netlab.Conditions{Delay: poorLink.Delay, Kbit: 256}
	veil := r.url("veil", netlab.Server4)
	r.bond("aggregate", pinned(veil, 0), pinned(veil, 1))
	r.Client.WireGuard(netlab.TunnelOptions{Endpoint: sidecar, MTU: 1280})
	r.bonded("up0 up1")

	lines[0].Set(netlab.Traffic{}, clean)
	lines[1].Set(netlab.Traffic{}, clean)
	r.Bulk(netlab.ServerInside4, true)
	for slow, fast := range []int{1, 0} {
		lines[slow].Set(netlab.Traffic{}, slowed)
		lines[fast].Set(netlab.Traffic{}, clean)
		netlab.WaitFor(t, fmt.Sprint("the download on uplink ", fast), func() bool {
			bonded := r.status().Candidates[fast].Bonded
			return bonded != nil && bonded.ReceiveMbit > 2
		})
	}
}
