package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// bond starts a relay, and a client in the given mode.
func (r *rig) bond(mode string, urls ...string) {
	r.t.Helper()
	r.secret = true
	r.relay("veil", "wss")
	flags := []string{"--mode", mode}
	for _, url := range urls {
		flags = append(flags, "--via", url)
	}
	r.proxy(flags, r.keys())
}

func pinned(url string, uplink int) string {
	url, _, _ = strings.Cut(url, "#")
	separator := "?"
	if strings.Contains(url, "?") {
		separator = "&"
	}
	return fmt.Sprintf("%s%sdev=up%d#up%[3]d", url, separator, uplink)
}

// bonded waits until the bond has exactly these members.
func (r *rig) bonded(want string) {
	r.t.Helper()
	netlab.WaitFor(r.t, "a bond of "+want, func() bool {
		r.Client.FirstPing(netlab.ServerInside4, 100*time.Millisecond) // an idle bond takes no new path
		var members []string
		for _, c := range r.status().Candidates {
			if c.Bonded != nil {
				members = append(members, c.Name)
			}
		}
		return strings.Join(members, " ") == want
	})
}

func TestBondOfUnlikePaths(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"aggregate", "duplicate"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, netlab.Options{Uplinks: 3})
			r.Shape(0, 4)
			r.Shape(1, 4)
			r.bond(mode, pinned(r.url("veil", netlab.Server4), 0), pinned(r.url("wss", netlab.Server6), 1),
				strings.Replace(pinned(r.url("veil", netlab.Server4), 2), "#", "&priority=1#", 1))
			r.Client.WireGuard(netlab.TunnelOptions{Endpoint: sidecar, MTU: 1280})
			r.bonded("up0 up1")

			for _, download := range []bool{false, true} {
				flow := r.Bulk(netlab.ServerInside4, download)
				netlab.WaitFor(t, "a flow on both paths", func() bool {
					busy := 0
					for _, c := range r.status().Candidates {
						if b := c.Bonded; b != nil && ((download && b.ReceiveMbit > 1) || (!download && b.SendMbit > 1)) {
							busy++
						}
					}
					return busy == 2
				})
				flow.Stop()
			}

			echo := r.echo()
			r.Lose(0, 100)
			r.bonded("up1")
			r.check(echo.Exchange(50_000))
			r.Lose(1, 100)
			r.bonded("up2")
			r.check(echo.Exchange(50_000))
			r.Lose(0, 0)
			r.bonded("up0")
			r.check(echo.Exchange(50_000))
		})
	}
}

func TestDuplicateLosesNoPingWithALink(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{Uplinks: 2})
	veil := r.url("veil", netlab.Server4)
	r.bond("duplicate", pinned(veil, 0), pinned(veil, 1))
	r.Client.WireGuard(netlab.TunnelOptions{Endpoint: sidecar})
	r.bonded("up0 up1")
	const count = 150
	ping := r.Client.Spawn("ping", "-c", strconv.Itoa(count), "-i0.02", "-W10", netlab.ServerInside4)
	waitForLog(ping, "icmp_seq=25 ")
	r.Client.IP("link set up0 down")
	r.check(ping.Wait())
	if !strings.Contains(ping.Log(), fmt.Sprintf("%d received, 0%% packet loss", count)) {
		t.Errorf("pings were lost or repeated:\n%s", ping.Log())
	}
}
