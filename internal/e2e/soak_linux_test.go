//go:build soak

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

var (
	soakTime = flag.Duration("soak", 20*time.Minute, "how long TestSoak troubles its tunnels")
	soakSeed = flag.Uint64("seed", 1, "what TestSoak draws its faults from")
)

const (
	rekeyAfter = 2 * time.Minute
	// longestExpiry outlasts the time for which either end keeps a dead flow.
	longestExpiry = 6 * time.Minute
)

var soakSchemes = []string{"veil", "wss", "quic"}

// TestSoak troubles tunnels at random for a long time. Run it as root:
//
//	go test -tags soak -run Soak -v -timeout 0 ./internal/e2e
func TestSoak(t *testing.T) {
	t.Run("up", func(t *testing.T) {
		t.Parallel()
		soakUp(t, rand.New(rand.NewPCG(*soakSeed, 2)))
	})
	for stream, mode := range []string{"single", "aggregate"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			soakUplinks(t, mode, rand.New(rand.NewPCG(*soakSeed, uint64(stream))))
		})
	}
}

// soakUp runs what init and up make, over one bad line.
func soakUp(t *testing.T, random *rand.Rand) {
	s := newSite(t)
	s.wgmux = netlab.Wgmux(t)
	s.dir = t.TempDir()
	s.Client.IP("link del up1")
	w := &weather{rig: s.rig, line: s.Line(0), random: random}
	s.client.writeWireGuard(directly)
	s.client.write("/etc/wgmux/wg0.link", s.server.sh("wgmux init --host "+netlab.Server4+" wg0"))
	relay := s.server.start("wgmux relay -v --config /etc/wgmux/wg0.conf --metrics " + soakMetrics)
	waitForLog(relay, "msg=listening")
	up := s.client.start("wgmux up -v --kill-switch wg0 --metrics " + soakMetrics + " --control " + s.path("client.sock"))
	s.carries(up)
	carriers := s.soak(soak{
		random: random, client: up, relay: relay, fault: w.change, heal: w.clear,
		handshake: func() string { return s.client.sh("wg show wg0 latest-handshakes") },
	})
	for _, name := range []string{"veil", "quic", "wss", "https"} {
		if carriers[name] == 0 && *soakTime >= 20*time.Minute {
			t.Errorf("%s never carried the tunnel", name)
		}
	}
	s.check(up.Stop())
}

// soakUplinks cuts the uplinks of a sidecar, which has one for each scheme.
func soakUplinks(t *testing.T, mode string, random *rand.Rand) {
	r := newRig(t, netlab.Options{Uplinks: len(soakSchemes)})
	r.secret = true
	listen := []string{"--forward", fmt.Sprint("127.0.0.1:", netlab.WireGuardPort)}
	via := []string{"--mode", mode}
	for n, scheme := range soakSchemes {
		listen = append(listen, "--listen", r.url(scheme, ""))
		via = append(via, "--via", pinned(r.url(scheme, netlab.Server4), n))
	}
	metrics := []string{"--metrics", soakMetrics}
	relay := r.Server.Spawn(r.command("relay", "server", listen, metrics, r.keys())...)
	waitForLog(relay, "msg=listening")
	client := r.client("proxy", via, metrics)
	if mode == "aggregate" {
		r.bonded("up0 up1 up2") // or the first counts would lack some paths
	}
	r.soak(soak{
		random: random, client: client, relay: relay,
		fault:     func() string { return r.cutUplinks(random) },
		heal:      func() { r.Censor() },
		handshake: func() string { return r.Client.Run("wg", "show", r.Client.Tunnel, "latest-handshakes") },
	})
}

type soak struct {
	random        *rand.Rand
	client, relay *netlab.Process
	fault         func() string // replaces the last one, leaves some way open, and describes itself
	heal          func()
	handshake     func() string // the time of WireGuard's latest
}

// soak returns after how many faults each candidate was in use.
func (r *rig) soak(s soak) map[string]int {
	ends := []*footprint{{name: "client", host: r.Client, process: s.client}, {name: "relay", host: r.Server, process: s.relay}}
	r.ping("at first")
	r.Client.Spawn("ping", "-q", "-i0.1", "-s1000", netlab.ServerInside4)
	echo := r.echo()
	for _, end := range ends {
		end.sample(r)
	}
	handshakes := map[string]bool{}
	carriers := map[string]int{}
	var outages []time.Duration
	for start := time.Now(); time.Since(start) < *soakTime; {
		if s.random.IntN(6) == 0 {
			r.Censor("drop")
			time.Sleep(time.Duration(s.random.IntN(15_000)) * time.Millisecond)
		}
		fault := fmt.Sprintf("fault %d at %s, %s", len(outages), time.Now().Format(time.TimeOnly), s.fault())
		outage, ok := r.Client.FirstPing(netlab.ServerInside4, patience)
		if !ok {
			r.t.Fatalf("no recovery from %s; status: %+v", fault, r.status())
		}
		outages = append(outages, outage)
		began := time.Now()
		r.check(echo.SetDeadline(began.Add(2 * patience)))
		if err := echo.Exchange(100_000); err != nil {
			r.t.Fatalf("%s: %v; status: %+v", fault, err, r.status())
		}
		took := time.Since(began)
		carrier := r.status().Selected
		carriers[carrier]++
		if outage > 5*time.Second || took > 15*time.Second {
			r.t.Logf("%s: silent for %.1f s, and the echo took %.1f s over %s", fault, outage.Seconds(), took.Seconds(), carrier)
		}
		time.Sleep(time.Duration(s.random.IntN(8000)) * time.Millisecond)
		handshakes[s.handshake()] = true
		for _, end := range ends {
			end.sample(r)
		}
	}

	slices.Sort(outages)
	r.t.Logf("%d faults, %d commits, %d handshakes; silence: median %v, longest %v; in use: %v", len(outages), r.status().Commits,
		len(handshakes), outages[len(outages)/2].Round(time.Millisecond), outages[len(outages)-1].Round(time.Millisecond), carriers)
	if want := int(*soakTime / (rekeyAfter + patience)); len(handshakes) <= want {
		r.t.Errorf("WireGuard made %d handshakes, want more than %d", len(handshakes), want)
	}
	s.heal()
	deadline := time.Now().Add(longestExpiry)
	for _, end := range ends {
		end.wantFlatMemory(r.t)
		end.wantAllReturned(r, deadline)
	}
	return carriers
}
