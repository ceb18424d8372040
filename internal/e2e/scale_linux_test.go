package e2e

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/host/descriptors"
	"github.com/wgmux/wgmux/transport"
)

// inFlight is how many clients act at once. Each sends one packet and waits
// for it, so the relay gets no batches, however few the clients are.
const inFlight = 50

// BenchmarkClients gives the CPU time of a relay's process for each packet
// that it forwards, and its peak memory. Run it with -benchtime 30000x.
func BenchmarkClients(b *testing.B) {
	for _, scheme := range []string{"veil", "tcp", "wss", "quic"} {
		for _, n := range []int{100, 1000, 10000} {
			perClient := uint64(1)
			if scheme == "tcp" || scheme == "wss" {
				perClient = 2
			}
			n = int(min(uint64(n), (descriptors.Limit()-100)/perClient))
			b.Run(fmt.Sprint(scheme, "/", n), func(b *testing.B) {
				l := newLoopback(b, scheme)
				crowd := l.crowd(scheme, n)
				var lost atomic.Int64
				ping := func(i int) {
					if !crowd[i].ping(time.Second) {
						lost.Add(1)
					}
				}
				each := func(f func(int)) { inTurn(n, inFlight, f) }
				each(ping) // the first takes the slow path
				before := l.cpuTime()
				sent := 0
				for b.Loop() {
					sent++
					if sent%n == 0 {
						each(ping)
					}
				}
				b.ReportMetric(float64(l.cpuTime()-before)/float64(2*max(sent-sent%n, 1)), "relay-ns/packet")
				b.ReportMetric(float64(lost.Load()), "lost")
				l.stampede(crowd)
				b.ReportMetric(l.peakMiB(), "peak-MiB")
			})
		}
	}
}

func TestMemoryForEachClient(t *testing.T) {
	t.Parallel()
	const (
		n      = 2000
		budget = 100.0 / 10000 // MiB
	)
	if descriptors.Limit() < 2*n {
		t.Skip("needs more file descriptors")
	}
	l := newLoopback(t, "veil")
	l.stampede(l.crowd("veil", n))
	if s := l.status(); s.Sessions != n || s.Unanswered != 0 {
		t.Errorf("%+v", s)
	}
	const empty = 60 // the program, and the buffers that all clients share
	if peak := l.peakMiB(); peak > empty+n*budget {
		t.Errorf("%d clients took %.0f MiB", n, peak)
	}
}

// crowd starts a relay that knows n peers, and gives each a session.
func (l *loopback) crowd(scheme string, n int) []*visitor {
	secret := l.newSecret("secret")
	lines := []string{"SecretFile = secret"}
	for i := range n {
		var key transport.Key
		binary.BigEndian.PutUint32(key[:], uint32(i+1))
		lines = append(lines, "ClientKey = "+key.String())
	}
	l.configure(lines...)
	l.start("export GOMAXPROCS=2") // shared buffers grow with the cores
	return l.visitors(scheme, secret, n)
}

func (l *loopback) visitors(scheme string, secret transport.Secret, n int) []*visitor {
	crowd := make([]*visitor, n)
	candidate := l.candidate(scheme, secret)
	inTurn(n, inFlight, func(i int) {
		crowd[i] = l.visit(candidate, secret, i, patience)
		if crowd[i] == nil {
			l.t.Errorf("client %d got no session", i)
		}
	})
	if l.t.Failed() {
		l.t.FailNow()
	}
	return crowd
}

// stampede has everyone rekey and send at the same moment.
func (l *loopback) stampede(crowd []*visitor) {
	var failed atomic.Int64
	inTurn(len(crowd), len(crowd), func(i int) {
		if !crowd[i].join(patience) || !crowd[i].served() {
			failed.Add(1)
		}
	})
	if n := failed.Load(); n > 0 {
		l.t.Errorf("%d clients lost their service", n)
	}
}

// inTurn calls f for each number below n, so many at a time.
func inTurn(n, workers int, f func(i int)) {
	var all sync.WaitGroup
	for first := range workers {
		all.Go(func() {
			for i := first; i < n; i += workers {
				f(i)
			}
		})
	}
	all.Wait()
}

// cpuTime returns the relay's, in user and kernel mode.
func (l *loopback) cpuTime() (total time.Duration) {
	_, fields, _ := strings.Cut(l.proc("stat"), ") ")
	for _, field := range strings.Fields(fields)[11:13] {
		ticks, err := strconv.Atoi(field)
		l.check(err)
		total += time.Duration(ticks) * 10 * time.Millisecond // USER_HZ
	}
	return total
}
