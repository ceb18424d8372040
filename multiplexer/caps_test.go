package multiplexer_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// chainLegs is the most flows that a chain and its successor keep open.
const chainLegs = 4 * 96

// A cutter cuts each flow at the first of its limits. Zero means none.
type cutter struct {
	packets, bytes, bytesDown int
	age                       time.Duration
}

func (c cutter) fate() transporttest.Fate {
	type flow struct {
		cutter
		born time.Time
	}
	var mu sync.Mutex
	flows := map[int]*flow{}
	return func(path int, up bool, packet []byte) (time.Duration, bool) {
		mu.Lock()
		defer mu.Unlock()
		if flows[path] == nil {
			flows[path] = &flow{born: time.Now()}
		}
		f := flows[path]
		f.packets++
		f.bytes += len(packet) + 28
		if !up {
			f.bytesDown += len(packet) + 28
		}
		over := func(n, limit int) bool { return limit > 0 && n > limit }
		full := over(f.packets, c.packets) || over(f.bytes, c.bytes) || over(f.bytesDown, c.bytesDown)
		return 10 * ms, !full && (c.age == 0 || time.Since(f.born) < c.age)
	}
}

// underCap runs f in a world whose n candidates are all capped.
func underCap(t *testing.T, n int, c cutter, f func(w *world)) {
	t.Helper()
	simulateSeed(t, 1, n, secret, func(w *world, _ *rand.Rand) {
		w.legs = chainLegs
		for _, port := range w.ports {
			port.SetFate(c.fate())
		}
		f(w)
	})
}

// isChained reports whether more flows are open than a path, its successor and a trial need.
func (w *world) isChained() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.open) > 3
}

// dialsIn counts the dials in the next d.
func (w *world) dialsIn(d time.Duration) (n int) {
	before := len(w.history())
	time.Sleep(d)
	for _, event := range w.history()[before:] {
		if strings.HasPrefix(event, "dial ") {
			n++
		}
	}
	return n
}

// expectSteady fails if the tunnel moves, or a ping waits, in the next d.
func (w *world) expectSteady(d time.Duration) {
	w.t.Helper()
	before := w.status()
	w.expectSilenceUnder(100*ms, pong, d)
	w.expect(before.Selected, before.Commits)
}

func TestOutlivesASmallCap(t *testing.T) {
	for name, test := range map[string]struct {
		cutter
		payload byte
		settle  time.Duration
	}{
		"10 packets":   {cutter{packets: 10}, bulkDown, second},
		"41 packets":   {cutter{packets: 41}, bulkUp, second},
		"12 kB down":   {cutter{bytesDown: 12e3}, bulkDown, second},
		"24 kB in all": {cutter{bytes: 24e3}, bulkUp, second},
		"two caps":     {cutter{packets: 25, bytesDown: 16e3}, bulkDown, 6 * second},
	} {
		t.Run(name, func(t *testing.T) {
			underCap(t, 2, test.cutter, func(w *world) {
				for _, port := range w.ports {
					port.SetFate(then(test.fate(), line{rate: 2000 * kbit, queue: 50 * ms}.fate(1)))
				}
				w.start()
				stop := w.stream(w.client, ping)
				time.Sleep(10 * second)
				w.expectSteady(2 * second)
				stop()
				w.transfer(test.payload)
				time.Sleep(test.settle + 2*second)
				if got := w.goodput(test.payload, second); got < 1500*kbit {
					t.Errorf("%.0f of 2000 kbit/s", got/kbit)
				}
			})
		})
	}
}

func TestOutlivesACapThatOneBurstReaches(t *testing.T) {
	underCap(t, 1, cutter{bytes: 200e3}, func(w *world) {
		w.start()
		w.client.send(ping)
		w.transfer(bulkDown)
		for start := time.Now(); w.goodput(bulkDown, second) < 10000*kbit; time.Sleep(100 * ms) {
			if time.Since(start) > 15*second {
				t.Fatalf("%.0f kbit/s", w.goodput(bulkDown, second)/kbit)
			}
		}
		if !w.isChained() {
			t.Error("no chain")
		}
	})
}

func TestOutlivesACapOnStreams(t *testing.T) {
	underCap(t, 1, cutter{bytesDown: 16e3}, func(w *world) {
		w.candidates[0].Protocol = firewall.TCP
		w.start()
		w.stream(w.client, ping)
		time.Sleep(15 * second)
		w.expectSteady(10 * second)
		if !w.showsAChain() {
			t.Errorf("no chain in %+v", w.status())
		}
	})
}

func TestAChainCrossesALongLossyPath(t *testing.T) {
	underCap(t, 1, cutter{}, func(w *world) {
		w.setAll(then(cutter{packets: 25}.fate(), line{delay: 60 * ms, loss: 0.02}.fate(1)))
		w.start()
		w.stream(w.client, ping)
		time.Sleep(12 * second)
		before := w.status().Commits
		w.expectSilenceUnder(500*ms, pong, 15*second)
		w.expect("a", before)
	})
}

// A filter stalls every handshake for a while, once four have begun in a second.
func TestAChainPacesItsHandshakesOnceTheyStall(t *testing.T) {
	underCap(t, 1, cutter{bytesDown: 16e3}, func(w *world) {
		var mu sync.Mutex
		var began []time.Time
		var penalties []time.Time
		isStalled := func() bool {
			mu.Lock()
			defer mu.Unlock()
			began = append(began, time.Now())
			punished := len(penalties) > 0 && time.Since(penalties[len(penalties)-1]) < 20*second
			if n := len(began); !punished && n >= 4 && time.Since(began[n-4]) < second {
				penalties = append(penalties, time.Now())
				return true
			}
			return punished
		}
		dial := w.candidates[0].Dial
		w.candidates[0].Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
			done, err := d.Turn(ctx, "example.com")
			if err != nil {
				return nil, err
			}
			done()
			if isStalled() {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return dial(ctx, d)
		}
		w.start()
		w.stream(w.client, ping)
		time.Sleep(40 * second)
		w.expectSilenceUnder(second, pong, 10*second)
		mu.Lock()
		defer mu.Unlock()
		if len(penalties) != 1 {
			t.Errorf("the filter struck %d times, want once", len(penalties))
		}
	})
}

func TestRenewsBeforeALargeCap(t *testing.T) {
	for _, c := range []cutter{{age: 5 * second}, {packets: 1100}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			underCap(t, 1, c, func(w *world) {
				w.legs = 0
				w.start()
				w.stream(w.client, ping)
				time.Sleep(40 * second)
				w.expect("a", 4)
				w.expectSilenceUnder(21*ms, pong, 20*second)
				w.expect("a", 4)
			})
		})
	}
}

// The deaths agree in every measure, until the traffic changes.
func TestCorrectsAWrongGuessAtTheMeasure(t *testing.T) {
	underCap(t, 1, cutter{age: 5 * second}, func(w *world) {
		w.start()
		stop := w.stream(w.client, ping)
		time.Sleep(30 * second)
		stop()
		w.slowPing()
		time.Sleep(time.Minute)
		before := w.status().Commits
		time.Sleep(time.Minute)
		w.expect("a", before)
	})
}

func TestForgetsALargeCap(t *testing.T) {
	underCap(t, 1, cutter{age: 2 * time.Minute}, func(w *world) {
		w.start()
		w.client.send(ping)
		time.Sleep(10 * time.Minute)
		w.expect("a", 4)
		time.Sleep(35 * time.Minute)
		w.expect("a", 5) // one death has confirmed it
		w.setAll(healthy)
		time.Sleep(30 * time.Minute)
		if n := w.dialsIn(5 * time.Minute); n > 0 {
			t.Errorf("%d dials, long after the cap was lifted", n)
		}
	})
}

func TestForgetsASmallCap(t *testing.T) {
	underCap(t, 1, cutter{packets: 25}, func(w *world) {
		w.start()
		w.stream(w.client, ping)
		time.Sleep(10 * second)
		w.setAll(healthy)
		w.expectSteady(40 * second)
		if n := w.dialsIn(5 * second); n > 0 || w.isChained() {
			t.Errorf("%d dials, long after the cap was lifted", n)
		}
	})
}

func TestFollowsACapThatShrinks(t *testing.T) {
	underCap(t, 1, cutter{packets: 40}, func(w *world) {
		w.start()
		w.stream(w.client, ping)
		time.Sleep(10 * second)
		w.setAll(cutter{packets: 14}.fate())
		time.Sleep(15 * second)
		w.expectSteady(10 * second)
	})
}

func TestLeavesAChainForAFlowThatLasts(t *testing.T) {
	underCap(t, 2, cutter{packets: 25}, func(w *world) {
		w.start()
		w.stream(w.client, ping)
		time.Sleep(8 * second)
		w.ports[1].SetFate(healthy)
		w.await("b", time.Minute)
		w.expectSteady(10 * second)
	})
}

func TestAChainRecovers(t *testing.T) {
	for name, fault := range map[string]func(w *world){
		"from a relay's restart": (*world).restartRelay,
		"from an outage": func(w *world) {
			w.setAll(blocked)
			time.Sleep(5 * second)
			w.setAll(cutter{packets: 25}.fate())
		},
		"from lost replies": func(w *world) {
			w.setAll(repliesBlocked)
			time.Sleep(second)
			w.setAll(cutter{packets: 25}.fate())
		},
	} {
		t.Run(name, func(t *testing.T) {
			underCap(t, 1, cutter{packets: 25}, func(w *world) {
				w.start()
				w.stream(w.client, ping)
				time.Sleep(8 * second)
				fault(w)
				time.Sleep(6 * second)
				w.expectSteady(5 * second)
			})
		})
	}
}

func TestAnIdleChainStaysReachable(t *testing.T) {
	underCap(t, 1, cutter{packets: 25}, func(w *world) {
		w.start()
		stop := w.stream(w.client, ping)
		time.Sleep(8 * second)
		stop()
		time.Sleep(30 * second)
		if n := w.dialsIn(time.Minute); n > 30 {
			t.Errorf("%d dials in an idle minute", n)
		}
		w.stream(w.server, oneWay)
		w.expectSilenceUnder(100*ms, oneWay, 2*second)
	})
}

func TestLearnsNoCapFromLossOrOutages(t *testing.T) {
	lose := func(share float64) func(*world, *rand.Rand) {
		return func(w *world, random *rand.Rand) {
			w.setAll(line{delay: 10 * ms, loss: share}.fate(random.Uint64()))
			time.Sleep(3 * time.Minute)
		}
	}
	// Each outage kills the flows that are open, and always at the same age.
	outages := func(w *world, _ *rand.Rand) {
		var killed sync.Map
		for range 8 {
			w.setAll(func(path int, _ bool, _ []byte) (time.Duration, bool) {
				killed.Store(path, true)
				return 0, false
			})
			time.Sleep(4 * second)
			w.setAll(func(path int, _ bool, _ []byte) (time.Duration, bool) {
				_, dead := killed.Load(path)
				return 10 * ms, !dead
			})
			time.Sleep(10 * second)
		}
	}
	for name, fault := range map[string]func(*world, *rand.Rand){"loss": lose(0.2), "heavy loss": lose(0.5), "outages": outages} {
		for seed := range seeds(4) {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				simulateSeed(t, seed, 1, secret, func(w *world, random *rand.Rand) { // which fails on a chain's flows
					w.start()
					w.slowPing()
					fault(w, random)
					w.setAll(healthy)
					time.Sleep(20 * second)
					if n := w.dialsIn(2 * time.Minute); n > 0 {
						t.Errorf("%d dials on a healthy network", n)
					}
				})
			})
		}
	}
}
