package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

var (
	peers     = flag.String("peers", "", "compare with these `programs`, separated by commas; see startPeer")
	rounds    = flag.Int("rounds", 5, "how often the set-ups take turns")
	unbatched = flag.Bool("unbatched", false, "make WireGuard hand over one datagram at a time, as the kernel's does")
)

// A result is one run of one set-up, by column.
type result [6]float64

var columns = [len(result{})]string{"Mbit/s", "us/ping", "cpu-s/GB", "MiB", "private-MiB", "idle-cpu-us/s"}

func rivals() []string {
	return slices.Concat([]string{"direct"}, strings.FieldsFunc(*peers, func(r rune) bool { return r == ',' }), []string{"proxy-lwo2", "proxy-veil"})
}

// BenchmarkAddedRoundTrip keeps all tunnels up, and takes many short turns,
// since a round trip drifts by more than the set-ups differ.
func BenchmarkAddedRoundTrip(b *testing.B) {
	setups := rivals()
	rigs := make([]*rig, len(setups))
	added := make([][]float64, len(setups))
	for i, setup := range setups {
		rigs[i] = newRig(b, netlab.Options{})
		rigs[i].start(setup)
		rigs[i].Client.FirstPing(netlab.ServerInside4, patience)
	}
	for range 200 {
		direct := rigs[0].pingMicroseconds(200)
		for i := 1; i < len(rigs); i++ {
			added[i] = append(added[i], rigs[i].pingMicroseconds(200)-direct)
		}
	}
	b.ReportMetric(0, "ns/op")
	for i := 1; i < len(rigs); i++ {
		b.ReportMetric(median(added[i]), "us-"+filepath.Base(setups[i]))
		b.Logf("%s adds %s µs", filepath.Base(setups[i]), spread("%.0f", added[i]))
	}
}

// BenchmarkCompare measures whole tunnels in turns, and prints their medians and ranges.
func BenchmarkCompare(b *testing.B) {
	setups := append(rivals(), "tunnel-lwo2", "tunnel-veil", "proxy-awg", "proxy-tcp", "proxy-wss", "proxy-http", "proxy-https", "proxy-quic", "proxy-ss", "proxy-wasm")
	results := map[string][]result{}
	for round := range *rounds {
		for _, setup := range setups {
			b.Run(fmt.Sprintf("setup=%s/round=%d", filepath.Base(setup), round), func(b *testing.B) {
				r := newRig(b, netlab.Options{})
				got := r.measure(r.start(setup))
				results[setup] = append(results[setup], got)
				b.ReportMetric(0, "ns/op")
				for i, unit := range columns {
					b.ReportMetric(got[i], unit)
				}
			})
		}
	}
	if len(results["direct"]) > 0 {
		summarise(b, slices.DeleteFunc(setups, func(s string) bool { return results[s] == nil }), results)
	}
}

// start brings the client's end up, and returns the sidecars.
func (r *rig) start(setup string) []*netlab.Process {
	command, scheme, _ := strings.Cut(setup, "-")
	switch {
	case setup == "direct":
		r.Client.WireGuard(netlab.TunnelOptions{Endpoint: fmt.Sprint(netlab.Server4, ":", netlab.WireGuardPort)})
		return nil
	case command != "proxy" && command != "tunnel":
		return r.startPeer(setup)
	case scheme == "wasm":
		r.signModule("plain")
	}
	r.secret = scheme != "lwo2"
	sidecars := []*netlab.Process{r.relay(scheme)}
	if client := r.client(command, r.via(netlab.Server4, scheme)); command == "proxy" {
		sidecars = append(sidecars, client)
	}
	r.ping("at first")
	mtu := r.status().MTU
	if scheme == "wasm" {
		mtu = 1420 // with no room for offers
	}
	r.Client.IP("link set %s mtu %d", r.Client.Tunnel, mtu)
	return sidecars
}

func (r *rig) measure(sidecars []*netlab.Process) result {
	const seconds = 2
	for _, h := range []*netlab.Host{r.Client, r.Server} {
		if *unbatched {
			h.Run("ethtool", "-K", h.Tunnel, "tso", "off", "gso", "off")
		}
	}
	cpu := func() (sum time.Duration) {
		for _, p := range sidecars {
			sum += p.CPU()
		}
		return sum
	}
	r.Client.FirstPing(netlab.ServerInside4, patience)
	roundTrip := r.pingMicroseconds(3000)

	r.Server.Serve(5201, "iperf3", "--server")
	before := cpu()
	mbit := (r.iperf(seconds) + r.iperf(seconds, "--reverse")) / 2
	busy := cpu() - before
	time.Sleep(time.Second)
	before = cpu()
	time.Sleep(time.Second)
	got := result{mbit, roundTrip, busy.Seconds() / (2 * seconds * mbit / 8000), 0, 0, float64((cpu() - before).Microseconds())}
	for _, p := range sidecars {
		got[3] = max(got[3], p.PeakMiB())
		got[4] = max(got[4], p.PrivateMiB())
	}
	return got
}

// pingMicroseconds returns the median of pings that follow each other at once.
func (r *rig) pingMicroseconds(count int) float64 {
	return median(r.roundTrips(r.Client.Run("ping", "-A", "-i0", "-c", fmt.Sprint(count), netlab.ServerInside4)))
}

// roundTrips returns the microseconds that ping has printed.
func (r *rig) roundTrips(out string) (pings []float64) {
	for _, match := range regexp.MustCompile(`time=([\d.]+)`).FindAllStringSubmatch(out, -1) {
		ms, err := strconv.ParseFloat(match[1], 64)
		r.check(err)
		pings = append(pings, 1000*ms)
	}
	return pings
}

func (r *rig) iperf(seconds int, flags ...string) (mbit float64) {
	var report struct {
		End struct {
			Received struct {
				Rate float64 `json:"bits_per_second"`
			} `json:"sum_received"`
		}
	}
	out := r.Client.Run(append([]string{"iperf3", "--json", "--client", netlab.ServerInside4, "--time", fmt.Sprint(seconds)}, flags...)...)
	r.check(json.Unmarshal([]byte(out), &report))
	if report.End.Received.Rate == 0 {
		r.t.Fatalf("iperf3: %s", out)
	}
	return report.End.Received.Rate / 1e6
}
