//go:build linux && !race

package e2e

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func smallBuild(t testing.TB) string {
	t.Helper()
	program := os.Getenv("WGMUX_TEST_SMALL")
	if program == "" {
		testenv.Skip(t, `needs $WGMUX_TEST_SMALL, the full path of what "cmd/wgmux/release linux-amd64-small" builds`)
	}
	return program
}

// TestSmallBuild fills a tunnel both ways, over the transport that buffers most.
func TestSmallBuild(t *testing.T) {
	program := smallBuild(t)
	t.Parallel()
	r := newRig(t, netlab.Options{})
	info, err := os.Stat(program)
	r.check(err)
	if info.Size() >= 11.7e6 {
		t.Errorf("the program has %d bytes, and must stay under 11.7 MB", info.Size())
	}
	r.wgmux = program
	r.secret = true
	relay := r.relay("wss")
	proxy := r.client("proxy", r.via(netlab.Server4, "wss"))
	r.ping("over wss")
	r.fillBothWays()
	for name, p := range map[string]*netlab.Process{"relay": relay, "proxy": proxy} {
		t.Logf("the %s's peak was %.1f MiB", name, p.PeakMiB())
		if p.PeakMiB() >= 20 {
			t.Errorf("the %s must stay under 20 MiB", name)
		}
	}
}

func TestSmallTunnelTakesLittleMemory(t *testing.T) {
	t.Parallel()
	peak, _ := fillSmallTunnel(t, "wss")
	t.Logf("the peak was %.1f MiB", peak)
	if peak > 60 {
		t.Error("the tunnel must take at most 60 MiB")
	}
}

func BenchmarkSmallTunnel(b *testing.B) {
	for _, scheme := range []string{"wss", "veil"} {
		b.Run(scheme, func(b *testing.B) {
			peak, mbit := fillSmallTunnel(b, scheme)
			b.ReportMetric(peak, "peak-MiB")
			b.ReportMetric(mbit, "Mbit/s")
		})
	}
}

func fillSmallTunnel(t testing.TB, scheme string) (peakMiB, mbit float64) {
	program := smallBuild(t)
	r := newRig(t, netlab.Options{})
	r.wgmux = program
	r.secret = true
	r.relay(scheme)
	tunnel := r.client("tunnel", r.via(netlab.Server4, scheme))
	r.ping("over " + scheme)
	mbit = r.fillBothWays()
	return tunnel.PeakMiB(), mbit
}

// fillBothWays returns the sum of both directions' rates.
func (r *rig) fillBothWays() (mbit float64) {
	r.t.Helper()
	type sum struct {
		Rate float64 `json:"bits_per_second"`
	}
	var report struct {
		End struct {
			Up   sum `json:"sum_received"`
			Down sum `json:"sum_received_bidir_reverse"`
		}
	}
	r.Server.Serve(5201, "iperf3", "--server", "--one-off")
	text := r.Client.Run("iperf3", "--client", netlab.ServerInside4, "--bidir", "--parallel", "4", "--time", "3", "--json")
	r.check(json.Unmarshal([]byte(text), &report))
	return (report.End.Up.Rate + report.End.Down.Rate) / 1e6
}
