package benchmarks

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/wasm"
	"github.com/wgmux/wgmux/wasm/water"
)

// waterModules is the folder with WATER's plain.wasm, which is not ours to ship.
var waterModules = os.Getenv("WGMUX_WATER_MODULES")

func init() {
	subjects = append(subjects, waterSubject("water-go", loadOwnWater))
	if waterModules != "" {
		subjects = append(subjects, waterSubject("water-plain", loadWater))
	}
}

func waterSubject(name string, load func(testing.TB) *water.Module) subject {
	return subject{name: name, ends: func(tb testing.TB) transporttest.Subject {
		m := load(tb)
		return transporttest.Subject{
			Listen:    func(a string) (transport.Listener, error) { return m.Listen(a, nil) },
			Candidate: must(tb, func(a string) (transport.Candidate, error) { return m.Candidate(a, nil) }),
		}
	}}
}

var ownWater *water.Module

// loadOwnWater builds the tests' module in Go, once. Without a key it changes nothing.
func loadOwnWater(tb testing.TB) *water.Module {
	if ownWater == nil {
		path, err := wasmtest.Build(tb.TempDir(), "github.com/wgmux/wgmux/wasm/water/testdata/guest")
		if err == nil {
			ownWater, err = water.Load(path, wasm.Options{AllowUnsigned: true})
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	return ownWater
}

func loadWater(tb testing.TB) *water.Module {
	if waterModules == "" {
		tb.Skip("WGMUX_WATER_MODULES does not name a folder with WATER's plain.wasm")
	}
	m, err := water.Load(filepath.Join(waterModules, "plain.wasm"), wasm.Options{AllowUnsigned: true})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { m.Close() })
	return m
}

// BenchmarkWaterAgainstTCP writes 512 bytes at a time, through plain.wasm at
// one end or both, in turns with raw TCP. It reports medians. All limits are on.
func BenchmarkWaterAgainstTCP(b *testing.B) {
	m := loadWater(b)
	for i, server := range []*water.Module{nil, m} {
		b.Run(fmt.Sprintf("ends=%d", i+1), func(b *testing.B) {
			raw := newPair(b, nil, nil)
			module := newPair(b, m, server)
			samples := map[string][]float64{}
			add := func(unit string, value float64) { samples[unit] = append(samples[unit], value) }
			for b.Loop() {
				base := raw.roundTrip()
				ours := module.roundTrip()
				add("us-tcp", base)
				add("us-added", ours-base)
				base = raw.throughput()
				ours = module.throughput()
				add("Mbit/s-tcp", base)
				add("%-throughput", 100*ours/base)
			}
			for unit, values := range samples {
				slices.Sort(values)
				b.ReportMetric(values[len(values)/2], unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// A pair is both ends of a connection.
type pair struct {
	b              *testing.B
	client, server net.Conn
}

const writeSize = 512

// newPair uses raw TCP at an end that has no module.
func newPair(b *testing.B, client, server *water.Module) pair {
	p := pair{b: b}
	dial := net.Dial
	l, err := net.Listen("tcp", anyPort)
	p.check(err)
	if server != nil {
		l, err = server.NewListener(l, nil)
		p.check(err)
	}
	defer l.Close()
	if client != nil {
		dial = (&water.Dialer{Module: client}).Dial
	}
	p.client, err = dial("tcp", l.Addr().String())
	p.check(err)
	b.Cleanup(func() { p.client.Close() })
	p.server, err = l.Accept()
	p.check(err)
	b.Cleanup(func() { p.server.Close() })
	return p
}

func (p pair) check(err error) {
	if err != nil {
		p.b.Fatal(err)
	}
}

// time runs a step at each end for a number of rounds, and returns the
// microseconds that one took.
func (p pair) time(rounds int, client, server func(net.Conn, []byte) error) float64 {
	failed := make(chan error, 2)
	start := time.Now()
	for conn, step := range map[net.Conn]func(net.Conn, []byte) error{p.client: client, p.server: server} {
		go func() {
			var err error
			buffer := make([]byte, writeSize)
			for i := 0; i < rounds && err == nil; i++ {
				err = step(conn, buffer)
			}
			failed <- err
		}()
	}
	p.check(<-failed)
	p.check(<-failed)
	return float64(time.Since(start)) / float64(rounds) / 1000
}

func writeOnce(c net.Conn, b []byte) error {
	_, err := c.Write(b)
	return err
}

func readOnce(c net.Conn, b []byte) error {
	_, err := io.ReadFull(c, b)
	return err
}

// roundTrip is in microseconds.
func (p pair) roundTrip() float64 {
	both := func(first, second func(net.Conn, []byte) error) func(net.Conn, []byte) error {
		return func(c net.Conn, b []byte) error {
			if err := first(c, b); err != nil {
				return err
			}
			return second(c, b)
		}
	}
	return p.time(500, both(writeOnce, readOnce), both(readOnce, writeOnce))
}

// throughput is one way, in Mbit/s.
func (p pair) throughput() float64 { return 8 * writeSize / p.time(16384, writeOnce, readOnce) }
