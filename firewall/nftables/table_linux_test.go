package nftables

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestCrashAndRestart(t *testing.T) {
	r := newRig(t)
	self, err := os.Executable()
	testenv.Check(t, err)
	hold := func(tunnel string) *netlab.Process {
		p := r.Client.Spawn(self, "hold", tunnel)
		p.WaitFor("the kill switch", func() bool { return strings.Contains(p.Log(), "opened: <nil>") })
		return p
	}
	r.Client.Nft("table inet bystander")
	p := hold("wg0")
	r.wire.Take()
	stop := r.flood()
	for range 3 {
		p.Kill()
		time.Sleep(20 * time.Millisecond)
		p = hold("wg0")
	}
	r.Client.Do(func() { _, err = Open(Options{Tunnel: "wg0", Mark: mark}) })
	if !errors.Is(err, errOwned) || !strings.Contains(err.Error(), fmt.Sprint("pid ", p.PID())) {
		t.Errorf("a second Open gave %v", err)
	}
	if removed, err := r.remove("wg0"); removed != nil || !errors.Is(err, errOwned) {
		t.Errorf("while the owner runs, Remove gave %v, %v", removed, err)
	}
	hold("wg1").Kill()
	if removed, err := r.remove("wg1"); err != nil || fmt.Sprint(removed) != "[wgmux-restore-fwmark-0xca6c-1 wgmux-wg1]" {
		t.Errorf("Remove(wg1) gave %v, %v", removed, err)
	}
	p.Kill()
	stop()
	r.noLeaks()

	if removed, err := r.remove(""); err != nil || fmt.Sprint(removed) != "[wgmux-restore-fwmark-0xca6c-0 wgmux-wg0]" {
		t.Errorf("Remove gave %v, %v", removed, err)
	}
	if left := r.Client.Nft("list tables"); left != "table inet bystander\n" {
		t.Errorf("left %q", left)
	}
	r.flood()
	netlab.WaitFor(t, "the probe to show that it works", func() bool { return len(netlab.Leaks(r.wire.Take())) > 0 })
}

func TestChangesLeaveNoGap(t *testing.T) {
	r := newRig(t)
	k := r.open(Options{})
	r.wire.Take()
	r.flood()
	for port := range uint16(200) {
		testenv.Check(t, k.Allow([]firewall.Endpoint{udp(netlab.Server4, port)}))
	}
	r.noLeaks()
}

func TestComesBack(t *testing.T) {
	r := newRig(t)
	testenv.Check(t, r.open(Options{}).Allow([]firewall.Endpoint{udp(netlab.Server4, 4000)}))
	table := "inet " + tablePrefix + r.Client.Tunnel
	list := func(flag string) string { return r.Client.Run("nft", flag, "list", "ruleset") }
	want := list("--stateless")
	for _, damage := range []string{
		"flush ruleset", "delete table " + table, "flush table " + table, "flush chain " + table + " output",
		"insert rule " + table + " output accept", "add table " + table + " { flags dormant; }",
	} {
		r.Client.Nft(damage)
		netlab.WaitFor(t, "a repair after "+damage, func() bool { return list("--stateless") == want })
		r.expect(probe{to: udp(netlab.Server4, 4000), mark: mark, leaves: true}, probe{to: udp(netlab.Server4, 4000)})
	}
	// A rewritten table would have new handles.
	before := list("-as")
	r.Client.Nft("table inet other\ndelete table inet other")
	time.Sleep(100 * time.Millisecond)
	if list("-as") != before {
		t.Error("a change to another table, or a repair, caused a repair")
	}
}

// BenchmarkGap reports how long the host is open after "nft flush ruleset": from
// the first to the last packet that a socket sending flat out gets through.
func BenchmarkGap(b *testing.B) {
	lab := netlab.New(b, netlab.Options{})
	r := rig{Lab: lab, t: b}
	r.reach(netlab.Server4)
	r.open(Options{})
	lab.Censor(netlab.NoUDP) // so that no ICMP error comes back
	var conn *net.UDPConn
	var err error
	lab.Client.Do(func() { conn, err = net.ListenUDP("udp", nil) })
	testenv.Check(b, err)
	defer conn.Close()
	var gaps []time.Duration
	for b.Loop() {
		flush := lab.Client.Spawn("nft", "flush", "ruleset")
		var first, last time.Time
		for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
			if _, err := conn.WriteToUDPAddrPort(nil, udp(netlab.Server4, 9).Addr); err == nil {
				last = time.Now()
				if first.IsZero() {
					first = last
				}
			}
		}
		testenv.Check(b, flush.Wait())
		gaps = append(gaps, last.Sub(first))
	}
	slices.Sort(gaps)
	b.ReportMetric(gaps[len(gaps)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(gaps[len(gaps)-1].Seconds()*1000, "worst-ms")
}

func BenchmarkAllow(b *testing.B) {
	k := rig{Lab: netlab.New(b, netlab.Options{}), t: b}.open(Options{})
	for b.Loop() {
		testenv.Check(b, k.Allow([]firewall.Endpoint{udp(netlab.Server4, 1), tcp(netlab.Server6, 2)}))
	}
}
