package benchmarks

import (
	"fmt"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/wasm"
)

func init() {
	subjects = append(subjects,
		moduleSubject("plain", nil),
		moduleSubject("shadowsocks", url.Values{"method": {"aes-256-gcm"}, "password": {"password"}}),
		moduleSubject("stun", nil),
	)
}

// moduleSubject builds its module when it is first used. All limits are on.
func moduleSubject(name string, config url.Values) subject {
	var (
		once sync.Once
		m    *wasm.Module
		err  error
	)
	return subject{name: "wasm-" + name, ends: func(tb testing.TB) transporttest.Subject {
		once.Do(func() {
			var path string
			if path, err = wasmtest.Build(tb.TempDir(), "github.com/wgmux/wgmux/wasm/modules/"+name); err == nil {
				m, err = wasm.Load(path, wasm.Options{AllowUnsigned: true})
			}
		})
		if err != nil {
			tb.Fatal(err)
		}
		return transporttest.Subject{
			Listen:    func(a string) (transport.Listener, error) { return m.Listen(a, config) },
			Candidate: must(tb, func(a string) (transport.Candidate, error) { return m.Candidate(a, config) }),
		}
	}}
}

// BenchmarkModuleAgainstNative sets each module beside the native transport
// that does the same, and reports medians.
func BenchmarkModuleAgainstNative(b *testing.B) {
	for _, pair := range [][2]string{{"udp", "wasm-plain"}, {"ss", "wasm-shadowsocks"}, {"udp", "wasm-stun"}} {
		for _, size := range []int{512, 1420} {
			b.Run(fmt.Sprintf("transport=%s/size=%d", pair[1], size), func(b *testing.B) {
				var shares, added []float64
				throughput := inTurns(b, pair, size, 128, 4096)
				roundTrip := inTurns(b, pair, size, 1, 200)
				for b.Loop() {
					native, module := throughput()
					shares = append(shares, 100*native/module)
					native, module = roundTrip()
					added = append(added, (module-native)/1000)
				}
				slices.Sort(shares)
				slices.Sort(added)
				b.ReportMetric(shares[len(shares)/2], "%-throughput")
				b.ReportMetric(added[len(added)/2], "us-added")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// inTurns returns a function that runs some packets through two subjects, each
// first by turns, and gives the nanoseconds that one took there and back.
func inTurns(b *testing.B, names [2]string, size, window, packets int) func() (float64, float64) {
	var pumps [2]*pump
	for i, name := range names {
		pumps[i] = subjects[slices.IndexFunc(subjects, func(s subject) bool { return s.name == name })].pump(b, size, window)
	}
	first := 0
	return func() (float64, float64) {
		var took [2]float64
		first = 1 - first
		for _, i := range [2]int{first, 1 - first} {
			start := time.Now()
			pumps[i].run(packets)
			took[i] = float64(time.Since(start)) / float64(packets)
		}
		return took[0], took[1]
	}
}
