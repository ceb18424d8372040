package multiplexer_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func TestFailover(t *testing.T) {
	for name, fault := range map[string]func() transporttest.Fate{
		"port blocked":    func() transporttest.Fate { return blocked },
		"replies blocked": func() transporttest.Fate { return repliesBlocked },
		"upward blocked":  func() transporttest.Fate { return upwardBlocked },
		"cut after 25":    func() transporttest.Fate { return capped(25) },
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, 3, func(w *world) {
				w.connect()
				w.ports[0].SetFate(fault())
				w.expectSilenceUnder(w.pick(second, 3*second), pong, 10*second)
				w.expectHandshakes(1)
				w.expectSilenceUnder(21*ms, pong, steady(5*time.Minute))
				w.expect("b", 2)
			})
		})
	}
}

func TestFailoverPastDeadCandidates(t *testing.T) {
	bothWays(t, 4, func(w *world) {
		w.connect()
		w.setAll(repliesBlocked)
		w.ports[3].SetFate(healthy)
		w.expectSilenceUnder(w.pick(second, 4*second), pong, 10*second)
		w.expect("d", 2)
	})
}

func TestFailoverAtARoundTripOf100ms(t *testing.T) {
	simulate(t, 2, secret, func(w *world) {
		w.setAll(delayed(50 * ms))
		w.connect()
		w.ports[0].SetFate(blocked)
		w.expectSilenceUnder(second, pong, 5*second)
	})
}

func TestFailoverToAThirdPartyServerAndBack(t *testing.T) {
	simulate(t, 2, secret, func(w *world) {
		w.candidates[1].NoControl = true
		direct := w.ports[1].Listen()
		defer direct.Close()
		go w.server.serve(direct)
		w.connect()
		w.ports[0].SetFate(repliesBlocked)
		w.expectSilenceUnder(2*second, pong, 5*second)
		w.expect("b", 2)
		w.ports[0].SetFate(healthy)
		w.ports[1].SetFate(blocked)
		w.expectSilenceUnder(3*second, pong, 5*second)
		w.expect("a", 3)
	})
}

func TestNewTryUsesANewSourcePort(t *testing.T) {
	bothWays(t, 1, func(w *world) {
		w.connect()
		w.ports[0].SetFate(func(path int, _ bool, _ []byte) (time.Duration, bool) { return ms, path > 1 })
		w.expectSilenceUnder(w.pick(second, 3*second), pong, 5*second)
		w.expect("a", 2)
	})
}

func TestYoungDeathLosesToASlowerPath(t *testing.T) {
	bothWays(t, 2, func(w *world) {
		w.ports[0].SetFate(capped(25))
		w.ports[1].SetFate(delayed(300 * ms))
		w.start()
		w.stream(w.client, ping)
		time.Sleep(15 * second)
		w.expectSilenceUnder(21*ms, pong, steady(10*time.Minute))
		w.expect("b", 2)
	})
}

func TestFailoverBackAndForth(t *testing.T) {
	simulate(t, 3, secret, func(w *world) {
		w.ports[0].SetFate(blocked)
		w.start()
		w.stream(w.client, ping)
		time.Sleep(2 * second)
		for _, cut := range []int{1, 2} {
			w.ports[cut].SetFate(blocked)
			w.ports[3-cut].SetFate(healthy)
			w.expectSilenceUnder(second, pong, 3*second)
		}
		w.expect("b", 3)
	})
}

func TestRetriedRekeyIsNotSwallowedByAFasterPath(t *testing.T) {
	simulate(t, 2, noSecret, func(w *world) {
		w.connect()
		w.ports[1].SetFate(repliesBlocked)
		var lost atomic.Int32
		w.ports[0].SetFate(func(_ int, _ bool, p []byte) (time.Duration, bool) {
			return 10 * ms, wire.Classify(p) != wire.Initiation || lost.Add(1) > 2
		})
		w.expectSilenceUnder(100*ms, pong, 4*time.Minute)
		w.expect("a", 1)
	})
}

func TestTriesThatWereCutAreReplaced(t *testing.T) {
	simulate(t, 2, secret, func(w *world) {
		w.connect()
		until := time.Now().Add(3 * second)
		for _, port := range w.ports {
			var cut sync.Map // paths opened before then stay cut
			limit := capped(4)
			port.SetFate(func(path int, up bool, p []byte) (time.Duration, bool) {
				if early, _ := cut.LoadOrStore(path, time.Now().Before(until)); early.(bool) {
					return limit(path, up, p)
				}
				return ms, true
			})
		}
		w.expectSilenceUnder(10*second, pong, time.Minute)
	})
}

// A fragile path is reset after three packets.
type fragile struct {
	transport.ObfuscatedTransport
	sent atomic.Int32
}

func (f *fragile) Send(packets [][]byte) error {
	if f.sent.Add(1) > 3 {
		return errors.New("reset")
	}
	return f.ObfuscatedTransport.Send(packets)
}

func TestPathsThatBreakAtOnceBackOff(t *testing.T) {
	simulate(t, 1, secret, func(w *world) {
		var dials atomic.Int32
		dial := w.candidates[0].Dial
		w.candidates[0].Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
			dials.Add(1)
			path, err := dial(ctx, d)
			return &fragile{ObfuscatedTransport: path}, err
		}
		w.start()
		w.stream(w.client, ping)
		if time.Sleep(time.Minute); dials.Load() > 40 || dials.Load() < 15 {
			t.Errorf("%d dials in a minute, want 15 to 40", dials.Load())
		}
	})
}

func TestReturnToThePreferredPath(t *testing.T) {
	simulate(t, 3, secret, func(w *world) {
		w.connect()
		w.ports[0].SetFate(capped(100)) // enough to join, but not to carry 64 each way
		time.Sleep(30 * second)
		w.expect("b", 2)
		before := len(w.history())
		w.ports[0].SetFate(healthy)
		w.expectSilenceUnder(21*ms, pong, time.Minute)
		want := []string{"allow ab", "dial a", "commit a", "close b", "allow a"}
		if got := w.history()[before:]; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestNetworkChangeIsActedOnAtOnce(t *testing.T) {
	bothWays(t, 2, func(w *world) {
		w.connect()
		w.ports[0].SetFate(blocked)
		w.mux.Load().NetworkChanged()
		w.expectSilenceUnder(w.pick(350*ms, 700*ms), pong, 5*second)

		w.setAll(blocked)
		time.Sleep(9 * second)
		w.setAll(healthy)
		w.mux.Load().NetworkChanged()
		w.expectSilenceUnder(second, pong, 5*second)
	})
}

func TestUpwardDiesDuringADownload(t *testing.T) {
	bothWays(t, 2, func(w *world) {
		w.connect()
		w.stream(w.server, oneWay) // which goes on arriving
		w.ports[0].SetFate(upwardBlocked)
		w.expectSilenceUnder(w.pick(5*second, 25*second), pong, 40*second)
		w.expect("b", 2)
	})
}

func TestDownloadStops(t *testing.T) {
	simulate(t, 2, secret, func(w *world) {
		w.connect()()
		w.stream(w.server, oneWay)
		time.Sleep(5 * second)
		w.ports[0].SetFate(blocked)
		w.expectSilenceUnder(second, oneWay, 5*second)
	})
}

func TestRelayRestarts(t *testing.T) {
	restart := func(w *world) {
		w.relay.Close()
		time.Sleep(500 * ms)
		w.restartRelay()
	}
	t.Run("ping", func(t *testing.T) {
		bothWays(t, 3, func(w *world) {
			w.connect()
			go restart(w)
			w.expectSilenceUnder(600*ms, pong, 10*second)
			w.expectHandshakes(1)
			if s := w.status(); s.State != multiplexer.Connected || s.Selected != "a" {
				t.Errorf("status: %+v", s)
			}
		})
	})
	t.Run("idle", func(t *testing.T) {
		for _, idle := range []time.Duration{0, 40 * second, 10 * time.Minute} {
			bothWays(t, 3, func(w *world) {
				w.connect()()
				time.Sleep(15 * second)
				w.ports[1].SetFate(blocked)
				restart(w)
				time.Sleep(idle)
				w.stream(w.client, ping)
				w.expectSilenceUnder(500*ms, pong, 10*second)
			})
		}
	})
	t.Run("upload", func(t *testing.T) {
		bothWays(t, 3, func(w *world) {
			w.connect()()
			time.Sleep(15 * second)
			w.stream(w.client, oneWay)
			time.Sleep(25 * second)
			w.ports[1].SetFate(blocked)
			go restart(w)
			w.expectSilenceUnder(600*ms, oneWay, 30*second)
			if s := w.status(); s.State != multiplexer.Connected {
				t.Errorf("status: %+v", s)
			}
		})
	})
	t.Run("download", func(t *testing.T) {
		bothWays(t, 3, func(w *world) {
			w.connect()()
			w.stream(w.server, oneWay)
			time.Sleep(25 * second)
			w.ports[1].SetFate(blocked)
			go restart(w)
			// Only WireGuard's keepalive can lead the server to the new relay.
			w.expectSilenceUnder(11*second, oneWay, 60*second)
		})
	})
}

// bottleneck is a link of 100 packets a second with a queue of 500 ms, in each direction.
func bottleneck() transporttest.Fate {
	var mu sync.Mutex
	free := map[bool]time.Time{}
	return func(_ int, up bool, _ []byte) (time.Duration, bool) {
		mu.Lock()
		defer mu.Unlock()
		wait := max(time.Until(free[up]), 0)
		if wait > 500*ms {
			return 0, false
		}
		free[up] = time.Now().Add(wait + 10*ms)
		return wait + 10*ms, true
	}
}

func TestNoSwitchOnAHealthyPath(t *testing.T) {
	length := 10 * time.Minute
	if testenv.Race { // which is slow, and needs to see only one rekey
		length = 150 * time.Second
	}
	bursts := func(w *world, from *model, n int, every time.Duration) {
		go func() {
			for sleep(w.t.Context(), every) {
				w.usher.wait("burst")
				for range n {
					from.send(oneWay)
				}
			}
		}()
	}
	for name, load := range map[string]func(w *world){
		"idle":     func(*world) {},
		"upload":   func(w *world) { w.stream(w.client, oneWay) },
		"download": func(w *world) { w.stream(w.server, oneWay) },
		"5% loss":  func(w *world) { w.ports[0].SetFate(lossy(1)); w.stream(w.client, ping) },
		"5% loss, one way": func(w *world) {
			w.ports[0].SetFate(lossy(2))
			w.stream(w.client, oneWay)
		},
		"600 ms":          func(w *world) { w.setAll(delayed(300 * ms)); w.stream(w.client, ping) },
		"600 ms, one way": func(w *world) { w.setAll(delayed(300 * ms)); w.stream(w.client, oneWay) },
		"saturated":       func(w *world) { w.setAll(bottleneck()); bursts(w, w.client, 1, 9*ms) },
		"saturated down":  func(w *world) { w.setAll(bottleneck()); bursts(w, w.server, 1, 9*ms); w.stream(w.client, ping) },
		"queue fills at once": func(w *world) {
			w.ports[0].SetFate(bottleneck()) // and the other paths have none
			bursts(w, w.client, 50, 3*second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			// Seeded, since a trial on the saturated link can starve the probes of the path in use.
			simulateSeed(t, 1, 3, secret, func(w *world, _ *rand.Rand) {
				w.connect()()
				load(w)
				time.Sleep(length)
				w.expect("a", 1)
			})
		})
	}
}

func TestProbesAreFew(t *testing.T) {
	simulate(t, 2, secret, func(w *world) {
		stop := w.connect()
		before := len(w.sentTimes())
		time.Sleep(time.Minute)
		if extra := len(w.sentTimes()) - before - 3000; extra > 25 {
			t.Errorf("%d probes beside 3000 pings", extra)
		}
		stop()
		time.Sleep(15 * second)
		before = len(w.sentTimes())
		time.Sleep(10 * time.Minute)
		idle, gaps := w.sentTimes()[before:], map[time.Duration]bool{}
		for i := 1; i < len(idle); i++ {
			gap := idle[i].Sub(idle[i-1])
			if gaps[gap] || gap < 20*second || gap > 25*second {
				t.Errorf("an idle gap of %v, want a new one from 20 to 25 s", gap)
			}
			gaps[gap] = true
		}
		if len(gaps) < 20 {
			t.Errorf("only %d probes kept the NAT mapping", len(gaps))
		}
	})
}

func TestNoSecretSendsNothingOfItsOwn(t *testing.T) {
	simulate(t, 2, noSecret, func(w *world) {
		w.ports[0].SetFate(func(_ int, _ bool, p []byte) (time.Duration, bool) {
			if wire.Classify(p) == wire.Control {
				t.Error("a control message was sent")
			}
			return ms, true
		})
		w.ports[1].SetFate(blocked) // so that a needless trial shows
		w.connect()()
		time.Sleep(15 * second)
		before := len(w.sentTimes())
		time.Sleep(10 * time.Minute)
		if n := len(w.sentTimes()) - before; n > 0 {
			t.Errorf("%d packets left an idle tunnel", n)
		}
		w.stream(w.client, oneWay)
		time.Sleep(20 * second)
		w.expectSilenceUnder(21*ms, oneWay, 10*time.Minute)
	})
}

// TestRandomFaults throws faults at a tunnel, leaves one path healthy, and
// expects the tunnel to end on it. The world checks the firewall throughout.
func TestRandomFaults(t *testing.T) {
	for seed := range seeds(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			for _, s := range []transport.Secret{secret, noSecret} {
				t.Run(fmt.Sprint("secret=", s == secret), func(t *testing.T) { simulateSeed(t, seed, 2+int(seed%4), s, randomFaults) })
			}
		})
	}
}

func randomFaults(w *world, random *rand.Rand) {
	deadly := func() transporttest.Fate {
		return []transporttest.Fate{blocked, repliesBlocked, upwardBlocked, capped(10 + random.IntN(30))}[random.IntN(4)]
	}
	working := func() transporttest.Fate {
		return []transporttest.Fate{healthy, delayed(300 * ms), lossy(random.Uint64())}[random.IntN(3)]
	}
	w.legs = chainLegs
	w.start()
	stop := w.stream(w.client, ping)
	for range 25 {
		time.Sleep(time.Duration(random.ExpFloat64() * float64(3*second)))
		switch port := w.ports[random.IntN(len(w.ports))]; random.IntN(10) {
		case 0:
			w.restartRelay()
		case 1:
			w.start()
		case 2:
			w.mux.Load().NetworkChanged()
		case 3:
			stop()
			stop = []func() func(){
				func() func() { return w.stream(w.client, ping) },
				func() func() { return w.stream(w.client, oneWay) },
				func() func() { return w.stream(w.server, oneWay) },
				func() func() { return func() {} },
			}[random.IntN(4)]()
		case 4, 5:
			port.SetFate(working())
		default:
			port.SetFate(deadly())
		}
	}
	stop()
	for _, port := range w.ports {
		port.SetFate(deadly())
	}
	survivor := random.IntN(len(w.ports))
	w.ports[survivor].SetFate(working())
	w.stream(w.client, ping)
	if time.Sleep(80 * second); w.silence(pong, 10*second) > 200*ms {
		time.Sleep(20 * second) // loss can upset a rekey, but those are minutes apart
	}
	commits := w.status().Commits
	w.expectSilenceUnder(200*ms, pong, 10*second)
	if w.isChained() { // a capped candidate may serve as well
		w.expect(w.status().Selected, commits)
	} else {
		w.expect(w.candidates[survivor].Name, commits)
	}
}
