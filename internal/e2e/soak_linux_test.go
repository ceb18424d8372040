//go:build soak

package e2e

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

var (
	soakTime = flag.Duration("soak", 20*time.Minute, "how long TestSoak cuts its tunnels")
	soakSeed = flag.Uint64("seed", 1, "what TestSoak draws its cuts from")
)

const (
	soakMetrics = "127.0.0.1:9586"
	rekeyAfter  = 2 * time.Minute
)

var soakSchemes = []string{"veil", "wss", "quic"}

// TestSoak cuts a tunnel at random for a long time. Run it as root:
//
//	go test -tags soak -run Soak -v -timeout 0 ./internal/e2e
func TestSoak(t *testing.T) {
	for stream, mode := range []string{"single", "aggregate"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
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
			r.soak(rand.New(rand.NewPCG(*soakSeed, uint64(stream))),
				&footprint{name: "client", host: r.Client, process: client},
				&footprint{name: "relay", host: r.Server, process: relay})
		})
	}
}

func (r *rig) soak(random *rand.Rand, ends ...*footprint) {
	r.ping("at first")
	r.Client.Spawn("ping", "-q", "-i0.1", "-s1000", netlab.ServerInside4)
	echo := r.echo()
	handshakes := map[string]bool{}
	var outages []time.Duration
	for start := time.Now(); time.Since(start) < *soakTime; {
		if random.IntN(6) == 0 {
			r.Censor("drop")
			time.Sleep(time.Duration(random.IntN(15_000)) * time.Millisecond)
		}
		cuts := randomCuts(random)
		r.Censor(cuts...)
		outage, ok := r.Client.FirstPing(netlab.ServerInside4, patience)
		if !ok {
			r.t.Fatalf("no recovery from cut %d, %q; status: %+v", len(outages), cuts, r.status())
		}
		outages = append(outages, outage)
		if outage > 5*time.Second {
			r.t.Logf("cut %d, %q: silent for %v", len(outages)-1, cuts, outage.Round(time.Millisecond))
		}
		r.check(echo.SetDeadline(time.Now().Add(2 * patience)))
		r.check(echo.Exchange(100_000))
		time.Sleep(time.Duration(random.IntN(8000)) * time.Millisecond)
		handshakes[r.Client.Run("wg", "show", r.Client.Tunnel, "latest-handshakes")] = true
		for _, end := range ends {
			end.sample(r)
		}
	}

	slices.Sort(outages)
	r.t.Logf("%d cuts, %d commits, %d handshakes; silence: median %v, longest %v", len(outages), r.status().Commits,
		len(handshakes), outages[len(outages)/2].Round(time.Millisecond), outages[len(outages)-1].Round(time.Millisecond))
	if want := int(*soakTime / (rekeyAfter + patience)); len(handshakes) <= want {
		r.t.Errorf("WireGuard made %d handshakes, want more than %d", len(handshakes), want)
	}
	for _, end := range ends {
		end.wantFlat(r.t)
	}
}

// randomCuts blocks some uplinks, in one direction or both, and always spares one.
func randomCuts(random *rand.Rand) (cuts []netlab.Censor) {
	kinds := []string{"iifname up%d drop", "oifname up%d drop", "iifname up%d drop\noifname up%[1]d drop", "iifname up%d reject"}
	for _, uplink := range random.Perm(len(soakSchemes))[:random.IntN(len(soakSchemes))] {
		cuts = append(cuts, netlab.Censor(fmt.Sprintf(kinds[random.IntN(len(kinds))], uplink)))
	}
	return cuts
}

// A footprint is what one process has held, after each cut.
type footprint struct {
	name                         string
	host                         *netlab.Host
	process                      *netlab.Process
	mib, goroutines, descriptors []float64
}

func (f *footprint) sample(r *rig) {
	var conn net.Conn
	var err error
	f.host.Do(func() { conn, err = net.Dial("tcp", soakMetrics) })
	r.check(err)
	defer conn.Close()
	dial := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	client := http.Client{Transport: &http.Transport{DialContext: dial}, Timeout: patience}
	response, err := client.Get("http://" + soakMetrics + "/metrics")
	r.check(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	r.check(err)
	_, figure, _ := strings.Cut(string(page), "\ngo_goroutines ")
	var goroutines float64
	_, err = fmt.Sscan(figure, &goroutines)
	r.check(err)
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", f.process.PID()))
	r.check(err)
	f.mib = append(f.mib, f.process.PrivateMiB())
	f.goroutines = append(f.goroutines, goroutines)
	f.descriptors = append(f.descriptors, float64(len(open)))
}

// wantFlat compares the second quarter of the run with the last. In the first,
// the heap is still growing to its size, and no abandoned flow has expired.
func (f *footprint) wantFlat(t testing.TB) {
	median := func(s []float64) float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }
	for _, c := range []struct {
		what    string
		samples []float64
		slack   float64
	}{{"MiB", f.mib, 3}, {"goroutines", f.goroutines, 10}, {"descriptors", f.descriptors, 4}} {
		n := len(c.samples)
		early := median(c.samples[n/4 : n/2+1])
		late := median(c.samples[3*n/4:])
		t.Logf("%s %s: %.1f, then %.1f; at most %.1f", f.name, c.what, early, late, slices.Max(c.samples))
		if late > early+c.slack {
			t.Errorf("%s %s grew: %.0f", f.name, c.what, c.samples)
		}
	}
}
