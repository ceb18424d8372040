package multiplexer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

var bondModes = map[string]multiplexer.Mode{"duplicate": multiplexer.Duplicate, "aggregate": multiplexer.Aggregate}

func inBothModes(t *testing.T, n int, f func(w *world)) {
	for name, mode := range bondModes {
		t.Run(name, func(t *testing.T) {
			simulate(t, n, secret, func(w *world) {
				w.options.Mode = mode
				f(w)
			})
		})
	}
}

// expectBond checks the members, and that the firewall allows those alone.
func (w *world) expectBond(want string) {
	w.t.Helper()
	var members, allowed string
	for _, c := range w.status().Candidates {
		if c.Bonded != nil {
			members += c.Name
		}
	}
	for range 100 { // a missing candidate is let through while it is tried
		history := slices.DeleteFunc(w.history(), func(e string) bool { return !strings.HasPrefix(e, "allow ") })
		if allowed = strings.TrimPrefix(history[len(history)-1], "allow "); allowed == want {
			break
		}
		time.Sleep(50 * ms)
	}
	if members != want || allowed != want {
		w.t.Errorf("the bond is %q and the firewall allows %q, want %q: %+v", members, allowed, want, w.status())
	}
}

func TestBondOutlivesEachOfItsPaths(t *testing.T) {
	for name, fate := range map[string]transporttest.Fate{"cut": blocked, "deaf": upwardBlocked, "mute": repliesBlocked} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, 3, func(w *world) {
				w.connect()
				w.expectBond("abc")
				limit := 500 * ms
				if w.options.Mode == multiplexer.Duplicate {
					limit = 40 * ms // one lost ping would make it that
				}
				for i, rest := range []string{"bc", "ac", "ab"} {
					w.ports[i].SetFate(fate)
					w.expectSilenceUnder(limit, pong, 3*second)
					w.expectBond(rest)
					w.ports[i].SetFate(healthy)
					w.expectSilenceUnder(limit, pong, 8*second)
					w.expectBond("abc")
				}
				w.expectHandshakes(1)
			})
		})
	}
}

func TestBondKeepsAOneWayStreamGoing(t *testing.T) {
	inBothModes(t, 2, func(w *world) {
		w.connect()()
		w.stream(w.server, oneWay)
		for i := range w.ports {
			time.Sleep(30 * second)
			w.ports[i].SetFate(blocked)
			w.expectSilenceUnder(500*ms, oneWay, 3*second)
			w.ports[i].SetFate(healthy)
		}
	})
}

func TestMeteredPathWaitsUntilTheOthersAreGone(t *testing.T) {
	inBothModes(t, 3, func(w *world) {
		w.candidates[2].Priority = 1
		w.connect()
		w.ports[0].SetFate(blocked)
		time.Sleep(5 * second)
		w.expectBond("b")
		if slices.Contains(w.history(), "dial c") || w.status().Candidates[2].State != multiplexer.Standby {
			w.t.Errorf("the metered path was not on standby: %v, %+v", w.history(), w.status())
		}
		w.ports[1].SetFate(blocked)
		w.expectSilenceUnder(1200*ms, pong, 5*second)
		w.expectBond("c")
		w.setAll(healthy)
		w.expectSilenceUnder(100*ms, pong, 40*second)
		w.expectBond("ab")

		w.ports[2].SetFate(func(int, bool, []byte) (time.Duration, bool) {
			w.t.Error("a packet took the metered path after it had left")
			return 0, false
		})
		time.Sleep(5 * second)
	})
}

func TestMeteredPathDoesNotWinTheFirstRaceByBeingNear(t *testing.T) {
	inBothModes(t, 2, func(w *world) {
		w.candidates[1].Priority = 1
		w.ports[0].SetFate(delayed(300 * ms))
		w.connect()
		if slices.Contains(w.history(), "dial b") {
			w.t.Errorf("the metered path was dialled: %v", w.history())
		}
	})
}

func TestBondTakesOnePathOnEachDevice(t *testing.T) {
	inBothModes(t, 4, func(w *world) {
		for i := range w.candidates {
			w.candidates[i].Device = fmt.Sprint("eth", i%2)
		}
		w.connect()
		w.expectBond("ab")
		w.ports[1].SetFate(blocked)
		time.Sleep(3 * second)
		w.expectBond("ad")
	})
}

func TestBondSurvivesRestartsAndRekeys(t *testing.T) {
	inBothModes(t, 2, func(w *world) {
		w.connect()
		w.restartRelay()
		w.expectSilenceUnder(second, pong, 5*second)
		w.expectBond("ab")
		w.ports[0].SetFate(blocked)
		w.expectSilenceUnder(500*ms, pong, 2*second)
		w.ports[0].SetFate(healthy)
		w.start()
		w.expectSilenceUnder(second, pong, 5*second)
		w.expectBond("ab")
		w.expectSilenceUnder(40*ms, pong, 125*second)
		w.expectHandshakes(2)
	})
}

func TestBondRecoversFromRandomFaults(t *testing.T) {
	for seed := range seeds(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			for name, mode := range bondModes {
				t.Run(name, func(t *testing.T) {
					simulateSeed(t, seed, 3, secret, func(w *world, random *rand.Rand) {
						w.options.Mode = mode
						randomBondFaults(w, random)
					})
				})
			}
		})
	}
}

func randomBondFaults(w *world, random *rand.Rand) {
	w.legs = 3 * chainLegs
	w.connect()
	for range 12 {
		fates := []transporttest.Fate{healthy, blocked, upwardBlocked, repliesBlocked, lossy(random.Uint64()), capped(25), delayed(150 * ms)}
		w.ports[random.IntN(3)].SetFate(fates[random.IntN(len(fates))])
		if random.IntN(10) == 0 {
			w.restartRelay()
		}
		time.Sleep(time.Duration(random.Int64N(int64(3 * second))))
	}
	w.setAll(healthy)
	time.Sleep(6 * second)
	w.expectSilenceUnder(200*ms, pong, 40*second)
	for range 10 { // a capped path stands by until it is sounded again
		if slices.ContainsFunc(w.status().Candidates, func(c multiplexer.CandidateStatus) bool { return c.Bonded == nil }) {
			w.expectSilenceUnder(200*ms, pong, 20*second)
		}
	}
	w.expectBond("abc")
}

func TestIdleBondIsQuiet(t *testing.T) {
	inBothModes(t, 2, func(w *world) {
		w.connect()()
		time.Sleep(15 * second)
		before := len(w.sentTimes())
		time.Sleep(100 * second)
		if sent := len(w.sentTimes()) - before; sent > 10 {
			w.t.Errorf("two idle paths sent %d packets in 100 s", sent)
		}
		w.expectBond("ab")
	})
}

func TestBondNeedsARelayAndASecret(t *testing.T) {
	foreign := transport.UDP("192.0.2.1:1")
	foreign.NoControl = true
	for s, c := range map[transport.Secret]transport.Candidate{{}: transport.UDP("192.0.2.1:1"), secret: foreign} {
		_, err := multiplexer.New([]transport.Candidate{c}, multiplexer.Options{ClientKey: clientKey, Secret: s, Mode: multiplexer.Aggregate})
		if err == nil || !strings.Contains(err.Error(), "needs a wgmux relay") {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}

// A race can be won by a new path beside a member that is only briefly silent.
func TestARaceLeavesNoTwinInTheBond(t *testing.T) {
	inBothModes(t, 2, func(w *world) {
		w.connect()
		open := func(name string) (paths []*watchedPath) {
			w.mu.Lock()
			defer w.mu.Unlock()
			for p := range w.open {
				if p.name == name {
					paths = append(paths, p)
				}
			}
			return paths
		}
		w.ports[0].SetFate(blocked)
		w.ports[1].SetFate(func(path int, _ bool, _ []byte) (time.Duration, bool) { return 10 * ms, path > 1 })
		time.Sleep(400 * ms)
		open("a")[0].ObfuscatedTransport.Close()
		time.Sleep(50 * ms)
		w.ports[1].SetFate(healthy)
		time.Sleep(5 * second)
		w.expectSilenceUnder(100*ms, pong, second)
		if n := len(open("b")); n != 1 {
			t.Errorf("b has %d paths", n)
		}
	})
}
