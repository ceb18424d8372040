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

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

const soakMetrics = "127.0.0.1:9586"

// A footprint is what one process has held, after each cut.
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
