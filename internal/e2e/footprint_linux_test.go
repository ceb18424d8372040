//go:build soak

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

const soakMetrics = "127.0.0.1:9586"

// A footprint is what one process has held: at first, and after each fault.
type footprint struct {
	name                         string
	host                         *netlab.Host
	process                      *netlab.Process
	mib, goroutines, descriptors []float64
}

func (f *footprint) metrics() (string, error) {
	var conn net.Conn
	var err error
	f.host.Do(func() { conn, err = net.Dial("tcp", soakMetrics) })
	if err != nil {
		return "", err
	}
	defer conn.Close()
	dial := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	client := http.Client{Transport: &http.Transport{DialContext: dial}, Timeout: patience}
	response, err := client.Get("http://" + soakMetrics + "/metrics")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return string(page), err
}

func (f *footprint) sample(r *rig) {
	page, err := f.metrics()
	if err != nil { // on a busy machine, the server's own deadline may have passed
		r.t.Logf("asking the %s again: %v", f.name, err)
		page, err = f.metrics()
	}
	r.check(err)
	_, figure, _ := strings.Cut(page, "\ngo_goroutines ")
	var goroutines float64
	_, err = fmt.Sscan(figure, &goroutines)
	r.check(err)
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", f.process.PID()))
	r.check(err)
	f.mib = append(f.mib, f.process.PrivateMiB())
	f.goroutines = append(f.goroutines, goroutines)
	f.descriptors = append(f.descriptors, float64(len(open)))
}

// wantFlatMemory compares the second quarter of the run with the last. In the
// first, the heap is still growing to its size.
func (f *footprint) wantFlatMemory(t testing.TB) {
	const slack = 3
	n := len(f.mib)
	early := median(f.mib[n/4 : n/2+1])
	late := median(f.mib[3*n/4:])
	t.Logf("%s MiB: %.1f, then %.1f; at most %.1f", f.name, early, late, slices.Max(f.mib))
	if late > early+slack {
		t.Errorf("%s MiB grew: %.0f", f.name, f.mib)
	}
}

// wantAllReturned waits for the counts from before the first fault. While faults
// last, the counts follow the flows that were abandoned and have yet to expire.
func (f *footprint) wantAllReturned(r *rig, deadline time.Time) {
	const slack = 4
	isBack := func(counts []float64) bool { return counts[len(counts)-1] <= counts[0]+slack }
	isAllBack := func() bool { return isBack(f.goroutines) && isBack(f.descriptors) }
	f.sample(r)
	for !isAllBack() && time.Now().Before(deadline) {
		time.Sleep(5 * time.Second)
		f.sample(r)
	}
	for what, counts := range map[string][]float64{"goroutines": f.goroutines, "descriptors": f.descriptors} {
		r.t.Logf("%s %s: %.0f before, %.0f after; at most %.0f", f.name, what, counts[0], counts[len(counts)-1], slices.Max(counts))
		if !isBack(counts) {
			r.t.Errorf("%s %s grew: %.0f", f.name, what, counts)
		}
	}
}
