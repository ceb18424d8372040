package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// BenchmarkPingBesideDownload gives a download's rate on a far link, and the round trips of a ping beside it.
func BenchmarkPingBesideDownload(b *testing.B) {
	for _, link := range []netlab.Conditions{{Kbit: 2000}, {Kbit: 10000, Loss: 0.02}, {Kbit: 20000}} {
		link.Delay = 40 * time.Millisecond
		for _, control := range []string{"cubic", "bbr"} {
			for _, setup := range []string{"direct", "proxy-wss", "proxy-https", "proxy-quic"} {
				b.Run(fmt.Sprintf("kbit=%d/flow=%s/setup=%s", link.Kbit, control, setup), func(b *testing.B) {
					r := newRig(b, netlab.Options{})
					line := r.Line(0)
					line.Set(netlab.Traffic{}, netlab.Conditions{Delay: link.Delay})
					r.start(setup)
					r.Client.FirstPing(netlab.ServerInside4, patience)
					line.Set(netlab.Traffic{}, link)
					r.pingBesideDownload(b, control)
				})
			}
		}
	}
}

func (r *rig) pingBesideDownload(b *testing.B, control string) {
	const seconds = 30
	r.Server.Serve(5201, "iperf3", "--server")
	ping := r.Client.Spawn("ping", "-i0.1", "-w", fmt.Sprint(seconds), netlab.ServerInside4)
	mbit := r.iperf(seconds, "--reverse", "--congestion", control)
	r.check(ping.Wait())
	pings := r.roundTrips(ping.Log())
	slices.Sort(pings)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(mbit, "Mbit/s")
	b.ReportMetric(median(pings)/1000, "ms-median")
	b.ReportMetric(pings[len(pings)*9/10]/1000, "ms-p90")
}
