package benchmarks

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/awg"
	"github.com/wgmux/wgmux/transport/httpstream"
	"github.com/wgmux/wgmux/transport/quic"
	"github.com/wgmux/wgmux/transport/ss"
	"github.com/wgmux/wgmux/transport/tcp"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/transport/veil"
	"github.com/wgmux/wgmux/transport/ws"
)

// A subject is a transport, and what stands between it and the pump.
type subject struct {
	name  string
	ends  func(testing.TB) transporttest.Subject
	front func(testing.TB, transport.Candidate) transport.ObfuscatedTransport // nil: inline
	// window is the most packets in flight that it takes without loss, if that is few.
	window int
}

// subjects lists what is measured. Other files may append to it in init.
var subjects = []subject{
	{name: "udp", ends: func(testing.TB) transporttest.Subject {
		return transporttest.Subject{
			Listen:    transport.ListenUDP,
			Candidate: transport.UDP,
		}
	}},
	{name: "lwo1", ends: func(testing.TB) transporttest.Subject {
		return transporttest.Subject{
			Listen:    func(a string) (transport.Listener, error) { return lwo.ListenV1(a, serverKey) },
			Candidate: func(a string) transport.Candidate { return lwo.V1(a, serverKey, clientKey) },
		}
	}},
	{name: "lwo2", ends: lwo2},
	{name: "lwo2-runner", ends: lwo2, front: behindRunner},
	{name: "lwo2-multiplexer", ends: lwo2, front: multiplexed},
	{name: "veil", ends: func(testing.TB) transporttest.Subject {
		secret := transport.Secret{3}
		return transporttest.Subject{
			Listen:    func(a string) (transport.Listener, error) { return veil.Listen(a, secret) },
			Candidate: func(a string) transport.Candidate { return veil.Candidate(a, secret) },
		}
	}},
	{name: "awg", ends: func(tb testing.TB) transporttest.Subject {
		return transporttest.Subject{
			Listen:    func(a string) (transport.Listener, error) { return awg.Listen(a, amnezia2, serverKey) },
			Candidate: must(tb, func(a string) (transport.Candidate, error) { return awg.Candidate(a, amnezia2, serverKey, clientKey) }),
		}
	}},
	{name: "ss", ends: func(tb testing.TB) transporttest.Subject {
		c := ss.Options{Method: "aes-256-gcm", Password: "password"}
		return transporttest.Subject{
			Listen:    func(a string) (transport.Listener, error) { return ss.Listen(a, c) },
			Candidate: must(tb, func(a string) (transport.Candidate, error) { return ss.Candidate(a, c) }),
		}
	}},
	{name: "tcp", ends: func(testing.TB) transporttest.Subject {
		return transporttest.Subject{Listen: listenTCP, Candidate: tcp.Candidate}
	}},
	{name: "wss", ends: func(tb testing.TB) transporttest.Subject {
		cert := testcert.New(tb)
		return transporttest.Subject{
			Listen: func(a string) (transport.Listener, error) {
				return ws.Listen(a, ws.ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile})
			},
			Candidate: must(tb, func(a string) (transport.Candidate, error) { return ws.Candidate(a, ws.Options{Pin: cert.Pin}) }),
		}
	}},
	{name: "https", ends: func(tb testing.TB) transporttest.Subject {
		cert := testcert.New(tb)
		return transporttest.Subject{
			Listen: func(a string) (transport.Listener, error) {
				return ws.Listen(a, ws.ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile})
			},
			Candidate: must(tb, func(a string) (transport.Candidate, error) {
				return httpstream.Candidate(a, httpstream.Options{Pin: cert.Pin})
			}),
		}
	}},
	{name: "quic", window: 32, ends: func(tb testing.TB) transporttest.Subject {
		cert := testcert.New(tb)
		return transporttest.Subject{
			Listen: func(a string) (transport.Listener, error) {
				return quic.Listen(a, quic.ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile})
			},
			Candidate: must(tb, func(a string) (transport.Candidate, error) { return quic.Candidate(a, quic.Options{Pin: cert.Pin}) }),
		}
	}},
}

// amnezia2 is AmneziaWG 2.0, without decoys.
var amnezia2 = awg.Options{
	S: [4]int{37, 118, 21, 14},
	H: [4]awg.Range{{Low: 10, High: 10}, {Low: 20, High: 20}, {Low: 30, High: 30}, {Low: 1 << 24, High: 1 << 25}},
}

func lwo2(testing.TB) transporttest.Subject {
	return transporttest.Subject{
		Listen:    func(a string) (transport.Listener, error) { return lwo.ListenV2(a, serverKey) },
		Candidate: func(a string) transport.Candidate { return lwo.V2(a, serverKey) },
	}
}

func must(tb testing.TB, candidate func(string) (transport.Candidate, error)) func(string) transport.Candidate {
	return func(address string) transport.Candidate {
		c, err := candidate(address)
		if err != nil {
			tb.Fatal(err)
		}
		return c
	}
}

func behindRunner(tb testing.TB, c transport.Candidate) transport.ObfuscatedTransport {
	runner, err := transport.NewLocalSocketRunner("", dial(tb, c))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { runner.Close() })
	go func() { _ = runner.Run() }()
	return dial(tb, transport.UDP(runner.Addr().String()))
}

func multiplexed(tb testing.TB, c transport.Candidate) transport.ObfuscatedTransport {
	m, err := multiplexer.New([]transport.Candidate{c}, multiplexer.Options{ClientKey: clientKey})
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

func (s subject) pump(tb testing.TB, size, window int) *pump {
	front := s.front
	if front == nil {
		front = dial
	}
	return newPump(tb, front(tb, serveEcho(tb, s.ends(tb))), size, min(window, cmp.Or(s.window, window)))
}

// each runs a benchmark for every subject and size of inner packet. One op is
// one packet there and back.
func each(b *testing.B, window int) {
	for _, s := range subjects {
		for _, size := range []int{64, 512, 1420} {
			b.Run(fmt.Sprintf("transport=%s/size=%d", s.name, size), func(b *testing.B) {
				p := s.pump(b, size, window)
				b.SetBytes(int64(size))
				b.ReportAllocs()
				b.ResetTimer()
				before := cpuTime()
				p.run(b.N)
				if p.stalls > 0 {
					b.ReportMetric(float64(p.stalls), "stalls")
				}
				if used := cpuTime() - before; used > 0 {
					b.ReportMetric(float64(used)/float64(b.N), "cpu-ns/op")
				}
			})
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) { each(b, 1) }

func BenchmarkThroughput(b *testing.B) { each(b, 128) }

// BenchmarkMultiplexerOverhead lets the two take turns, since a difference of
// a percent drowns in the drift between two benchmarks.
func BenchmarkMultiplexerOverhead(b *testing.B) {
	const turn = 200
	server := serveEcho(b, lwo2(b))
	pumps := [2]*pump{newPump(b, dial(b, server), 512, 1), newPump(b, multiplexed(b, server), 512, 1)}
	var ratios []float64
	for b.Loop() {
		var took [2]time.Duration
		for i := range pumps {
			i = (i + len(ratios)) % 2
			start := time.Now()
			pumps[i].run(turn)
			took[i] = time.Since(start)
		}
		ratios = append(ratios, float64(took[1])/float64(took[0]))
	}
	slices.Sort(ratios)
	b.ReportMetric(100*(ratios[len(ratios)/2]-1), "%-added")
	b.ReportMetric(0, "ns/op")
}

func TestNoAllocationPerPacket(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector makes pools allocate")
	}
	const packets = 5000
	for _, s := range subjects {
		if !slices.Contains([]string{"udp", "lwo1", "lwo2", "lwo2-runner", "lwo2-multiplexer", "veil", "awg", "tcp"}, s.name) {
			continue // their libraries allocate
		}
		t.Run(s.name, func(t *testing.T) {
			for _, window := range []int{1, 64} {
				p := s.pump(t, 1420, window)
				// Timers and goroutines of the runtime allocate now and then.
				if n := testing.AllocsPerRun(1, func() { p.run(packets) }); n > packets/50 {
					t.Errorf("%v allocations for %d packets, %d at a time", n, packets, window)
				}
			}
		})
	}
}

func listenTCP(address string) (transport.Listener, error) {
	return tcp.Listen(address, tcp.ListenOptions{})
}
