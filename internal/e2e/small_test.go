//go:build linux && !race

package e2e

import (
	"os"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// TestSmallBuild fills a tunnel both ways, over the transport that buffers most.
func TestSmallBuild(t *testing.T) {
	program := os.Getenv("WGMUX_TEST_SMALL")
	if program == "" {
		testenv.Skip(t, `needs $WGMUX_TEST_SMALL, the full path of what "cmd/wgmux/release linux-amd64-small" builds`)
	}
	t.Parallel()
	r := newRig(t, netlab.Options{})
	info, err := os.Stat(program)
	r.check(err)
	if info.Size() >= 12e6 {
		t.Errorf("the program has %d bytes, and must stay under 12 MB", info.Size())
	}
	r.wgmux = program
	r.secret = true
	relay := r.relay("wss")
	proxy := r.client("proxy", r.via(netlab.Server4, "wss"))
	r.ping("over wss")
	r.Server.Serve(5201, "iperf3", "--server", "--one-off")
	r.Client.Run("iperf3", "--client", netlab.ServerInside4, "--bidir", "--parallel", "4", "--time", "3")
	for name, p := range map[string]*netlab.Process{"relay": relay, "proxy": proxy} {
		t.Logf("the %s's peak was %.1f MiB", name, p.PeakMiB())
		if p.PeakMiB() >= 20 {
			t.Errorf("the %s must stay under 20 MiB", name)
		}
	}
}
