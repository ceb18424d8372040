package e2e

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/chart"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

var chartFile = flag.String("chart", "", "write the benchmark's chart to this SVG `file`")

const second = time.Second

// An uplink has the same properties in both directions.
type uplink struct {
	mbit      int
	roundTrip time.Duration
	loss      int // percent
}

// lay builds the uplinks, and returns the address of a port of the server over each.
func lay(b *testing.B, port int, links ...uplink) (r *rig, addresses []string) {
	r = newRig(b, netlab.Options{Uplinks: len(links)})
	for n, l := range links {
		r.Shape(n, l.mbit)
		r.Lose(n, l.loss)
		addresses = append(addresses, fmt.Sprint(netlab.Server4, ":", port))
		if l.roundTrip > 0 {
			addresses[n] = r.Detour(n, port, l.roundTrip)
		}
	}
	return r, addresses
}

func layBond(b *testing.B, mode string, links ...uplink) *rig {
	r, urls := lay(b, ports["veil"], links...)
	for n := range urls {
		urls[n] = pinned("veil://"+urls[n], n)
	}
	r.bond(mode, urls...)
	r.Client.WireGuard(netlab.TunnelOptions{Endpoint: sidecar})
	r.ping("at first")
	return r
}

// A baseline remembers what one flow in plain WireGuard gets from each link alone.
type baseline map[uplink]float64

func (known baseline) of(b *testing.B, links ...uplink) (rates []float64, sum float64) {
	for _, l := range links {
		if _, ok := known[l]; !ok {
			r, address := lay(b, netlab.WireGuardPort, l)
			r.Client.WireGuard(netlab.TunnelOptions{Endpoint: address[0]})
			r.ping("plain")
			flow := r.Bulk(netlab.ServerInside4, false)
			known[l] = flow.Mbit(2*second, 6*second)
			flow.Stop()
		}
		rates = append(rates, known[l])
		sum += known[l]
	}
	return rates, sum
}

func bothDirections(b *testing.B, name string, f func(b *testing.B, download bool)) {
	b.Run(name+"/up", func(b *testing.B) { f(b, false) })
	b.Run(name+"/down", func(b *testing.B) { f(b, true) })
}

// BenchmarkAggregate starts a flow as soon as the tunnel is up. It reports the
// flow's third second, and the next seven, as shares of the links' sum.
func BenchmarkAggregate(b *testing.B) {
	known := baseline{}
	same := func(n, mbit int) []uplink { return slices.Repeat([]uplink{{mbit: mbit}}, n) }
	for _, c := range []struct {
		name  string
		links []uplink
	}{
		{"16+16", same(2, 16)},
		{"16+32", []uplink{{mbit: 16}, {mbit: 32}}},
		{"8+40", []uplink{{mbit: 8}, {mbit: 40}}},
		{"4x16", same(4, 16)},
		{"8x16", same(8, 16)},
		{"2x200", same(2, 200)},
		{"20at20ms+10at80ms", []uplink{{20, 20 * time.Millisecond, 0}, {10, 80 * time.Millisecond, 0}}},
		{"16lossy+16", []uplink{{16, 0, 5}, {mbit: 16}}},
		{"20at20ms+10at80mslossy", []uplink{{20, 20 * time.Millisecond, 0}, {10, 80 * time.Millisecond, 5}}},
	} {
		bothDirections(b, c.name, func(b *testing.B, download bool) {
			rates, sum := known.of(b, c.links...)
			flow := layBond(b, "aggregate", c.links...).Bulk(netlab.ServerInside4, download)
			later := flow.Mbit(3*second, 10*second)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(later, "Mbit/s")
			b.ReportMetric(100*flow.Mbit(2*second, 3*second)/sum, "%sum-at-3s")
			b.ReportMetric(100*later/sum, "%sum")
			b.ReportMetric(100*later/slices.Max(rates), "%best")
		})
	}
}

// BenchmarkChangingLink changes one of two links every 4 s, and reports the
// worst of the third seconds after a change.
func BenchmarkChangingLink(b *testing.B) {
	const (
		step  = 4 * second
		point = 250 * time.Millisecond
	)
	known := baseline{}
	steady := uplink{mbit: 16}
	bothDirections(b, "16+16", func(b *testing.B, download bool) {
		rates, _ := known.of(b, steady, uplink{mbit: 8}, uplink{mbit: 32})
		r := layBond(b, "aggregate", steady, steady)
		flow := r.Bulk(netlab.ServerInside4, download)
		worst := 1.0
		got := chart.Line{Name: "one TCP flow over the bond"}
		apart := chart.Line{Name: "the links apart, summed"}
		for i, mbit := range []int{16, 8, 16, 32, 16, 0} {
			if mbit > 0 {
				r.Shape(0, mbit)
			} else {
				r.Lose(0, 100)
			}
			begin := time.Duration(i) * step
			sum := rates[0] + known[uplink{mbit: mbit}]
			worst = min(worst, flow.Mbit(begin+2*second, begin+3*second)/sum)
			for t := begin; t < begin+step; t += point {
				got.Points = append(got.Points, chart.Point{X: (t + point/2).Seconds(), Y: flow.Mbit(t, t+point)})
			}
			apart.Points = append(apart.Points, chart.Point{X: begin.Seconds(), Y: sum}, chart.Point{X: (begin + step).Seconds(), Y: sum})
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(100*worst, "%sum-at-3s")
		if *chartFile != "" && download {
			r.check(chart.Lines(*chartFile, "seconds", "Mbit/s", apart, got))
		}
	})
}

// BenchmarkLostLink cuts the first of two links without warning, under a ping.
func BenchmarkLostLink(b *testing.B) {
	for _, mode := range []string{"aggregate", "duplicate"} {
		for _, load := range []string{"idle", "upload", "download"} {
			b.Run(mode+"/"+load, func(b *testing.B) {
				r := layBond(b, mode, uplink{mbit: 16}, uplink{mbit: 16, roundTrip: 10 * time.Millisecond})
				r.bonded("up0 up1")
				if load != "idle" {
					r.Bulk(netlab.ServerInside4, load == "download")
				}
				silence := r.Client.LongestSilence(netlab.ServerInside4, 2*second, func() {
					time.Sleep(2 * second)
					r.Lose(0, 100)
				})
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(silence.Milliseconds()), "ms-silence")
			})
		}
	}
}

// BenchmarkRival runs a flow outside the tunnel over the first of two links.
func BenchmarkRival(b *testing.B) {
	bothDirections(b, "16+16", func(b *testing.B, download bool) {
		r := layBond(b, "aggregate", uplink{mbit: 16}, uplink{mbit: 16})
		flow := r.Bulk(netlab.ServerInside4, download)
		flow.Mbit(0, 2*second)
		rival := r.Bulk(netlab.Server4, download)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(rival.Mbit(2*second, 20*second), "rival-Mbit/s")
		b.ReportMetric(flow.Mbit(4*second, 22*second), "bond-Mbit/s")
	})
}
