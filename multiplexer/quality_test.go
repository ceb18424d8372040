package multiplexer_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// onLink runs f with three paths that share a link of 1 Mbit/s, connected over a.
// Set gives one of them a fault besides.
func onLink(t *testing.T, seed uint64, f func(w *world, set func(port int, fault line))) {
	t.Helper()
	simulateSeed(t, seed, 3, secret, func(w *world, _ *rand.Rand) {
		link := line{delay: 20 * ms, rate: 1000 * kbit, queue: 50 * ms}.fate(seed)
		w.setAll(link)
		w.connect()()
		f(w, func(port int, fault line) { w.ports[port].SetFate(then(fault.fate(seed), link)) })
	})
}

func TestLeavesASlowedPath(t *testing.T) {
	for name, test := range map[string]struct {
		fault   line
		payload byte
	}{
		"shaper":     {line{rate: 128 * kbit, queue: 50 * ms}, bulkDown},
		"policer":    {line{rate: 128 * kbit}, bulkDown},
		"deep queue": {line{rate: 128 * kbit, queue: second}, bulkDown},
		"upload":     {line{rate: 128 * kbit, upOnly: true}, bulkUp},
		"to a third": {line{rate: 333 * kbit, downOnly: true}, bulkDown},
	} {
		t.Run(name, func(t *testing.T) {
			onLink(t, 1, func(w *world, set func(int, line)) {
				w.transfer(test.payload)
				time.Sleep(30 * second)
				set(0, test.fault)
				w.await("b", 15*second)
				time.Sleep(90 * second)
				w.expect("b", 2)
				if got := w.goodput(test.payload, time.Minute); got < 850*kbit {
					t.Errorf("%.0f kbit/s after the move", got/kbit)
				}
			})
		})
	}
}

func TestLeavesALossyPathUnderAPing(t *testing.T) {
	for _, fault := range []line{{loss: 0.3, upOnly: true}, {loss: 0.3, downOnly: true}, {loss: 0.3}, {loss: 0.5, upOnly: true}, {loss: 0.5}} {
		for seed := range seeds(8) {
			t.Run(fmt.Sprint(fault.loss, fault.upOnly, fault.downOnly, seed), func(t *testing.T) {
				onLink(t, seed, func(w *world, set func(int, line)) {
					w.slowPing()
					time.Sleep(5 * second)
					set(0, fault)
					w.await("b", 15*second)
					time.Sleep(5 * time.Minute)
					w.expect("b", 2)
				})
			})
		}
	}
}

func TestLeavesHeavyLossOfUDPBeforeFlowsBackOffFar(t *testing.T) {
	const runs = 20
	var total time.Duration
	for seed := range uint64(runs) {
		simulateSeed(t, seed, 3, secret, func(w *world, _ *rand.Rand) {
			w.candidates[2].Protocol = firewall.TCP
			w.connect()()
			w.slowPing()
			halfLost := line{delay: 10 * ms, loss: 0.5}.fate(seed)
			w.ports[0].SetFate(halfLost)
			w.ports[1].SetFate(halfLost)
			start := time.Now()
			w.await("c", 15*second)
			total += time.Since(start)
		})
	}
	if mean := total / runs; mean > 8*second {
		t.Errorf("under a ping a second, the move took %v on average", mean)
	}
}

func TestLeavesAPathThatHasBecomeLong(t *testing.T) {
	onLink(t, 1, func(w *world, set func(int, line)) {
		w.stream(w.client, ping)
		time.Sleep(10 * second)
		set(0, line{delay: 200 * ms})
		w.await("b", 20*second)
		time.Sleep(3 * time.Minute)
		w.expect("b", 2)
	})
}

func TestPassesOverOthersThatAreSlowedToo(t *testing.T) {
	onLink(t, 1, func(w *world, set func(int, line)) {
		set(0, line{rate: 128 * kbit})
		set(1, line{rate: 128 * kbit})
		w.transfer(bulkDown)
		w.await("c", 15*second)
		s := w.status()
		if !strings.Contains(s.Reason, "Mbit/s") || s.Commits != 2 {
			t.Errorf("commit %d, because %q", s.Commits, s.Reason)
		}
		for i, c := range s.Candidates {
			slowed := c.Quality.ReceiveRate > 80e3 && c.Quality.ReceiveRate < 130e3
			if slowed != (i < 2) || c.Quality.RoundTrip < 40*ms {
				t.Errorf("%+v", c)
			}
		}
	})
}

func TestTakesANewFlowWhereOnlyTheOldIsSlowed(t *testing.T) {
	simulateSeed(t, 1, 1, secret, func(w *world, _ *rand.Rand) {
		w.connect()()
		slow := line{delay: 10 * ms, rate: 128 * kbit}.fate(1)
		fast := line{delay: 10 * ms, rate: 1000 * kbit}.fate(1)
		w.ports[0].SetFate(func(path int, up bool, p []byte) (time.Duration, bool) {
			if path == 1 {
				return slow(path, up, p)
			}
			return fast(path, up, p)
		})
		w.transfer(bulkDown)
		time.Sleep(15 * second)
		w.expect("a", 2)
	})
}

func TestReturnsOnceTheSlowingHasEnded(t *testing.T) {
	onLink(t, 1, func(w *world, set func(int, line)) {
		set(0, line{rate: 128 * kbit})
		stop := w.transfer(bulkDown)
		w.await("b", 15*second)
		stop()
		w.stream(w.client, ping) // which the slowed path could carry
		time.Sleep(2 * time.Minute)
		w.expect("b", 2)
		set(0, line{})
		w.expectSilenceUnder(100*ms, pong, 6*time.Minute)
		w.expect("a", 3)
	})
}

func TestAMoveByChoiceLosesNoPacket(t *testing.T) {
	simulateSeed(t, 1, 2, secret, func(w *world, _ *rand.Rand) {
		stop := w.connect()
		time.Sleep(10 * second)
		w.ports[0].SetFate(delayed(200 * ms))
		w.await("b", 20*second)
		time.Sleep(5 * second)
		stop()
		time.Sleep(second)
		w.client.mu.Lock()
		defer w.client.mu.Unlock()
		w.mu.Lock()
		defer w.mu.Unlock()
		if sent := int(w.client.current.counter); len(w.arrivals[pong]) != sent {
			t.Errorf("%d of %d pings were answered", len(w.arrivals[pong]), sent)
		}
	})
}

func TestStaysWhereEveryPathIsAlike(t *testing.T) {
	for name, link := range map[string]line{
		"slow":    {delay: 20 * ms, rate: 128 * kbit, queue: 50 * ms},
		"policed": {delay: 20 * ms, rate: 500 * kbit},
		"bloated": {delay: 50 * ms, rate: 500 * kbit, queue: 450 * ms},
		"lossy":   {delay: 20 * ms, rate: 500 * kbit, queue: 50 * ms, loss: 0.1},
		"ruined":  {delay: 20 * ms, rate: 500 * kbit, queue: 50 * ms, loss: 0.3},
	} {
		t.Run(name, func(t *testing.T) {
			simulateSeed(t, 1, 3, secret, func(w *world, _ *rand.Rand) {
				w.connect()()
				w.setAll(link.fate(1))
				w.transfer(bulkDown)
				time.Sleep(10 * time.Minute)
				if s := w.status(); s.Commits > 3 {
					t.Errorf("%d moves in ten minutes; the last, because %s", s.Commits-1, s.Reason)
				}
			})
		})
	}
}

func TestTrialsTakeUnderTwoPercent(t *testing.T) {
	simulateSeed(t, 1, 3, secret, func(w *world, _ *rand.Rand) {
		var bytes bytesOn
		link := line{delay: 20 * ms, rate: 500 * kbit, queue: 50 * ms}.fate(1)
		w.setAll(link)
		w.connect()()
		w.transfer(bulkDown)
		time.Sleep(2 * time.Minute) // on the first credit
		w.setAll(then(bytes.count, link))
		time.Sleep(15 * time.Minute)
		bytes.mu.Lock()
		defer bytes.mu.Unlock()
		share := float64(bytes.control) / float64(bytes.control+bytes.data)
		t.Logf("probes and trials took %.2f%% of the bytes", 100*share)
		if share >= 0.02 || !slices.Contains(w.events, "dial b") {
			t.Errorf("probes and trials took %.2f%% of the bytes, in %q", 100*share, w.events)
		}
	})
}

func TestAMeteredClientTestsNothing(t *testing.T) {
	simulateSeed(t, 1, 2, secret, func(w *world, _ *rand.Rand) {
		w.options.Metered = true
		w.connect()()
		w.ports[0].SetFate(line{delay: 10 * ms, rate: 128 * kbit}.fate(1))
		w.transfer(bulkDown)
		time.Sleep(3 * time.Minute)
		if w.expect("a", 1); slices.Contains(w.history(), "dial b") {
			t.Errorf("it dialled another: %q", w.history())
		}
	})
}

func TestLeavesALossyPathWithoutASecret(t *testing.T) {
	simulateSeed(t, 1, 2, noSecret, func(w *world, _ *rand.Rand) {
		w.connect()
		w.ports[0].SetFate(line{delay: 10 * ms, loss: 0.4, downOnly: true}.fate(1))
		w.await("b", 15*second)
		w.expectSilenceUnder(100*ms, pong, 3*time.Minute)
	})
}

func TestLookingForABetterPathWithoutASecretCutsNothing(t *testing.T) {
	simulateSeed(t, 1, 3, noSecret, func(w *world, _ *rand.Rand) {
		w.connect()
		w.setAll(blocked)
		w.ports[0].SetFate(line{delay: 10 * ms, loss: 0.25, downOnly: true}.fate(1))
		w.expectSilenceUnder(100*ms, ping, time.Minute)
		if !slices.Contains(w.history(), "dial c") {
			t.Error("it did not look")
		}
	})
}

func TestReturnsSoonAfterEachOutage(t *testing.T) {
	simulateSeed(t, 1, 3, secret, func(w *world, _ *rand.Rand) {
		w.connect()
		for range 8 {
			for _, fate := range []transporttest.Fate{blocked, healthy} {
				w.ports[0].SetFate(fate)
				w.ports[1].SetFate(fate)
				time.Sleep(4 * second)
			}
			w.await("a", 10*second)
		}
		w.expect("a", 17)
	})
}

func TestFailoverTakesFewRoundTrips(t *testing.T) {
	for _, rtt := range []time.Duration{150 * ms, 300 * ms, 600 * ms} {
		simulateSeed(t, 1, 2, secret, func(w *world, _ *rand.Rand) {
			w.setAll(delayed(rtt / 2))
			w.connect()
			w.ports[0].SetFate(blocked)
			w.expectSilenceUnder(7*rtt, pong, 10*second)
		})
	}
}

// TestRandomLinks changes the paths at random, and then expects the tunnel to end
// on one that is about as good as the best.
func TestRandomLinks(t *testing.T) {
	for seed := range seeds(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { simulateSeed(t, seed, 2+int(seed%3), secret, randomLinks) })
	}
}

func randomLinks(w *world, random *rand.Rand) {
	lines := make([]line, len(w.ports))
	change := func(port int) {
		lines[port] = line{
			delay: time.Duration(5+random.IntN(70)) * ms,
			rate:  100 * kbit * math.Pow(8, random.Float64()),
			queue: time.Duration(random.IntN(3)) * 100 * ms,
			loss:  []float64{0, 0, 0, 0.01, 0.3, 0.5}[random.IntN(6)],
			mtu:   []int{0, 0, 1280, 1400}[random.IntN(4)],
		}
		w.ports[port].SetFate(lines[port].fate(random.Uint64()))
	}
	for port := range lines {
		change(port)
	}
	w.start()
	for w.status().Selected == "" {
		w.client.send(ping)
		time.Sleep(second)
	}
	payload := byte(bulkDown + random.IntN(2))
	w.transfer(payload)
	const changes = 4
	for range changes {
		time.Sleep(time.Duration(random.ExpFloat64() * float64(20*second)))
		change(random.IntN(len(lines)))
	}
	for !slices.ContainsFunc(lines, func(l line) bool { return l.loss < 0.1 }) {
		change(random.IntN(len(lines)))
	}

	// Loss of a third stops a real transfer, as it does this one.
	var best float64
	for _, l := range lines {
		if l.loss < 0.1 {
			best = max(best, l.rate*(1-l.loss)*0.94) // less the headers of two pieces
		}
	}
	// Trials get 1.5% of the bytes, and comparisons that find nothing come ever more rarely.
	const span, limit = 2 * time.Minute, 40 * time.Minute
	var got float64
	start := time.Now()
	for got < 0.8*best && time.Since(start) < limit {
		time.Sleep(span)
		got = w.goodput(payload, span/2)
	}
	s := w.status()
	w.t.Logf("%.0f%% of the best goodput, after %d moves and %v", 100*got/best, s.Commits-1, time.Since(start))
	if got < 0.8*best || s.Commits > 3*changes {
		w.t.Errorf("%.0f of %.0f kbit/s on %s, after %d moves, on %+v", got/kbit, best/kbit, s.Selected, s.Commits-1, lines)
	}
}
