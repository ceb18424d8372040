package multiplexer_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

var noSecret transport.Secret

// firstPingWithin starts the multiplexer and a ping.
func (w *world) firstPingWithin(limit time.Duration) {
	w.t.Helper()
	w.start()
	w.stream(w.client, ping)
	w.expectSilenceUnder(limit, pong, limit+second)
}

// impostor replaces the relay on the first port with a server that answers each packet as f says.
func (w *world) impostor(f func(packet []byte) [][]byte) {
	l := w.ports[0].Listen()
	w.ports[0].SetFate(delayed(ms))
	w.t.Cleanup(func() { l.Close() })
	go func() {
		_ = l.Serve(func(flow transport.Flow, packets [][]byte) transport.Receiver {
			_ = flow.Send(f(packets[0]))
			return nil
		})
	}()
}

func TestHooksRunInOrder(t *testing.T) {
	bothWays(t, 4, func(w *world) {
		w.ports[0].SetFate(blocked)
		w.ports[1].SetFate(blocked)
		w.start()
		time.Sleep(second)
		if s := w.status(); s.State != multiplexer.Idle || len(w.history()) > 0 {
			t.Errorf("before WireGuard sent anything: %v, %v", s.State, w.history())
		}
		w.stream(w.client, ping)
		w.expectSilenceUnder(500*ms, pong, second)
		want := []string{"allow abcd", "dial a", "dial b", "dial c", "commit c", "close b", "close a", "allow c"}
		if got := w.history(); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if s := w.status(); s.State != multiplexer.Connected || s.Endpoint.Addr.Port() != 3 || s.Candidates[0].State != multiplexer.Silent {
			t.Errorf("status: %+v", s)
		}
	})
}

func TestAllAtOnce(t *testing.T) {
	simulate(t, 5, noSecret, func(w *world) {
		w.setAll(blocked)
		w.ports[4].SetFate(healthy)
		w.options.Stagger = -1
		w.firstPingWithin(50 * ms)
	})
}

func TestFalseAnswersCountForNothing(t *testing.T) {
	const fake = 77
	for name, answer := range map[string]func([]byte) [][]byte{
		"junk": func([]byte) [][]byte { return [][]byte{{}, {2}, make([]byte, 92), transporttest.Data(5, 5, 64)} },
		"echo": func(p []byte) [][]byte { return [][]byte{p} },
		"wrong index": func(p []byte) [][]byte {
			return [][]byte{transporttest.Response(fake, wire.Sender(p)+1, clientKey)}
		},
		"wrong mac1": func(p []byte) [][]byte { return [][]byte{transporttest.Response(fake, wire.Sender(p), serverKey)} },
		"valid mac1": func(p []byte) [][]byte {
			return [][]byte{transporttest.Response(fake, wire.Sender(p), clientKey), transporttest.Data(wire.Sender(p), 0, 64)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, noSecret, func(w *world) {
				w.impostor(answer)
				w.firstPingWithin(270 * ms) // one stagger and two round trips
				w.expect("b", 1)
			})
		})
	}
}

func TestWhatReachesWireGuardInARace(t *testing.T) {
	simulate(t, 1, noSecret, func(w *world) {
		w.impostor(func(p []byte) [][]byte {
			replies := [][]byte{p, {1, 2, 3}, transporttest.Cookie(8), transporttest.Response(1, 8, clientKey), transporttest.Response(1, 7, serverKey)}
			for i := range uint32(50) {
				replies = append(replies, transporttest.Response(i, 7, clientKey), transporttest.Cookie(7), transporttest.Initiation(i, clientKey))
			}
			return replies
		})
		m, _ := multiplexer.New(w.candidates, w.options)
		w.mux.Store(m)
		var counts [wire.Control + 1]atomic.Int32
		go func() { _ = m.Receive(func(packets [][]byte) { counts[wire.Classify(packets[0])].Add(1) }) }()
		_ = m.Send([][]byte{transporttest.Initiation(7, serverKey)})
		time.Sleep(second)
		for kind, want := range []int32{wire.Initiation: 4, wire.Response: 4, wire.Cookie: 4, wire.Control: 0} {
			if got := counts[kind].Load(); got != want {
				t.Errorf("%d messages of kind %d were passed on, want %d", got, kind, want)
			}
		}
		w.expect("", 0)
	})
}

func TestForgedResponseWithTheRealIndex(t *testing.T) {
	simulate(t, 2, noSecret, func(w *world) {
		w.options.Stagger = -1
		// The forger sees the real response pass, and gets its own in first.
		genuineResponse := make(chan []byte, 1)
		w.ports[1].SetFate(func(_ int, _ bool, p []byte) (time.Duration, bool) {
			if wire.Classify(p) == wire.Response {
				genuineResponse <- bytes.Clone(p)
			}
			return 10 * ms, true
		})
		w.impostor(func(p []byte) [][]byte {
			if wire.Classify(p) != wire.Initiation {
				return nil
			}
			return [][]byte{transporttest.Response(wire.Sender(<-genuineResponse), wire.Sender(p), clientKey)}
		})
		w.firstPingWithin(100 * ms)
		w.expect("b", 1)
	})
}

func TestFirstCandidateLosesEveryReply(t *testing.T) {
	for name, change := range map[string]func(*world){
		"staggered":   func(*world) {},
		"all at once": func(w *world) { w.options.Stagger = -1 },
		"slow second": func(w *world) { w.ports[1].SetFate(delayed(300 * ms)); w.ports[2].SetFate(repliesBlocked) },
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, 3, func(w *world) {
				w.ports[0].SetFate(repliesBlocked)
				change(w)
				w.firstPingWithin(w.pick(1500*ms, 6500*ms)) // no retry, or one
				if got := w.status().Selected; got == "a" {
					t.Errorf("selected %q", got)
				}
			})
		})
	}
}

func TestDialsHoldNobodyUp(t *testing.T) {
	simulate(t, 4, noSecret, func(w *world) {
		refuse := func(context.Context, transport.Dialer) (transport.ObfuscatedTransport, error) {
			return nil, errors.New("refused")
		}
		w.candidates[0].Dial, w.candidates[2].Dial = refuse, refuse
		w.candidates[1].Dial = hang
		w.firstPingWithin(270 * ms) // only the slow dial costs a stagger
		if c := w.status().Candidates[0]; c.State != multiplexer.Failed || c.Error != "refused" {
			t.Errorf("the refused candidate: %+v", c)
		}
	})
}

func TestALongRaceReachesTheLastCandidate(t *testing.T) {
	simulate(t, 4, noSecret, func(w *world) {
		w.options.Stagger = 2 * second
		for i := range 3 {
			w.candidates[i].Dial = hang
		}
		w.firstPingWithin(6500 * ms)
	})
}

func hang(ctx context.Context, _ transport.Dialer) (transport.ObfuscatedTransport, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestKeepsTryingWhenAllHaveFailed(t *testing.T) {
	bothWays(t, 2, func(w *world) {
		var log testenv.Log
		var broken atomic.Bool
		var dials atomic.Int32
		broken.Store(true)
		dial := w.candidates[0].Dial
		w.candidates[0].Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
			if dials.Add(1); broken.Load() {
				return nil, errors.New("no route")
			}
			return dial(ctx, d)
		}
		w.ports[1].SetFate(blocked)
		w.options.Logger = slog.New(slog.NewTextHandler(&log, nil))
		w.start()
		w.stream(w.client, ping)
		time.Sleep(20 * time.Minute) // the world checks that open paths stay bounded
		if n := strings.Count(log.String(), "a: no route; b: no answer"); n != 1 {
			t.Errorf("the reasons were logged %d times, want once:\n%s", n, log.String())
		}
		if n := dials.Load(); n < 200 || n > 600 {
			t.Errorf("%d dials in 20 minutes, want one in 2 to 6 s", n)
		}
		broken.Store(false)
		w.expectSilenceUnder(7*second, pong, 10*second)
	})
}

func TestNothingIsDialledIfTheFirewallFails(t *testing.T) {
	simulate(t, 2, secret, func(w *world) {
		var works atomic.Bool
		w.options.Firewall = func(allowed []firewall.Endpoint) error {
			if !works.Load() {
				return errors.New("denied")
			}
			return w.allow(allowed)
		}
		w.start()
		w.stream(w.client, ping)
		time.Sleep(3 * second)
		if s := w.status(); len(w.history()) > 0 || s.Candidates[1].Error != "firewall: denied" {
			t.Errorf("events %q, status %+v", w.history(), s)
		}
		works.Store(true)
		w.expectSilenceUnder(3*second, pong, 5*second)
	})
}

func TestDataFirst(t *testing.T) {
	bothWays(t, 3, func(w *world) {
		w.connect()
		w.impostor(func(p []byte) [][]byte { return [][]byte{p} })
		w.ports[1].SetFate(repliesBlocked)
		w.start()
		w.expectSilenceUnder(1200*ms, pong, 5*second)
		w.expect("c", 1)
		w.expectHandshakes(1)
	})
}

func TestFirstPacketAfterARestartIsAnswered(t *testing.T) {
	bothWays(t, 2, func(w *world) {
		w.connect()()
		time.Sleep(second)
		w.start()
		w.client.send(ping)
		w.expectSilenceUnder(100*ms, pong, 100*ms)
	})
}

func TestLaterInitiationGoesUnanswered(t *testing.T) {
	for name, fate := range map[string]transporttest.Fate{"blocked": blocked, "replies blocked": repliesBlocked} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, 2, func(w *world) {
				w.connect()()
				time.Sleep(4 * time.Minute) // the keys expire
				w.ports[0].SetFate(fate)
				w.stream(w.client, ping)
				w.expectSilenceUnder(w.pick(second, 5500*ms), pong, 10*second)
				w.expect("b", 2)
			})
		})
	}
}

func TestServerInitiates(t *testing.T) {
	bothWays(t, 2, func(w *world) {
		w.connect()()
		time.Sleep(4 * time.Minute)
		w.stream(w.server, oneWay)
		w.expectSilenceUnder(100*ms, oneWay, 5*time.Minute)
		w.expect("a", 1)
	})
}

func TestCookieKeepsItsSourcePort(t *testing.T) {
	simulate(t, 1, noSecret, func(w *world) {
		w.impostor(func(p []byte) [][]byte { return [][]byte{transporttest.Cookie(wire.Sender(p))} })
		w.start()
		w.stream(w.client, ping)
		time.Sleep(6 * second)
		if got := w.history(); len(w.sentTimes()) != 2 || !slices.Equal(got, []string{"allow a", "dial a"}) {
			t.Errorf("after %d initiations: %q", len(w.sentTimes()), got)
		}
	})
}

func TestCandidatesChange(t *testing.T) {
	bothWays(t, 3, func(w *world) {
		w.connect()
		m := w.mux.Load()
		w.candidates[2].Overhead = 55
		if err := m.SetCandidates(w.candidates); err != nil {
			t.Fatal(err)
		}
		if m.Overhead() != 55 || m.Status().MTU != 1376 {
			t.Errorf("overhead %d and MTU %d, want 55 and 1376", m.Overhead(), m.Status().MTU)
		}
		w.expectSilenceUnder(21*ms, pong, second)
		_ = m.SetCandidates(w.candidates[1:])
		w.expectSilenceUnder(100*ms, pong, second)
		w.expect("b", 2)
		for _, bad := range [][]transport.Candidate{nil, {w.candidates[0], w.candidates[0]}, {transport.UDP("nowhere")}} {
			if m.SetCandidates(bad) == nil {
				t.Errorf("%d bad candidates were accepted", len(bad))
			}
		}
	})
}

func TestNewCandidateJoinsARunningRace(t *testing.T) {
	bothWays(t, 5, func(w *world) {
		w.setAll(blocked)
		w.ports[4].SetFate(healthy)
		all := w.candidates
		w.candidates = all[:4]
		time.AfterFunc(500*ms, func() { _ = w.mux.Load().SetCandidates(all) })
		w.firstPingWithin(950 * ms) // four staggers
	})
}

func TestOneTLSHandshakeAtATime(t *testing.T) {
	simulate(t, 3, noSecret, func(w *world) {
		var inFlight, finished atomic.Int32
		for i := range w.candidates {
			w.candidates[i].Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
				done, err := d.Turn(ctx, "example.com")
				if err != nil {
					return nil, err
				}
				defer done()
				if inFlight.Add(1) > 1 {
					t.Error("two handshakes are in flight")
				}
				sleep(ctx, second)
				inFlight.Add(-1)
				finished.Add(1)
				return nil, errors.New("reset")
			}
		}
		w.start()
		w.client.send(ping)
		if time.Sleep(3100 * ms); finished.Load() != 3 {
			t.Errorf("%d handshakes have ended, want 3", finished.Load())
		}
	})
}

func TestQuickTLSHandshakesMakeNoBurst(t *testing.T) {
	simulate(t, 5, noSecret, func(w *world) {
		began := make(chan time.Time, 100)
		for i := range w.candidates {
			w.candidates[i].Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
				done, err := d.Turn(ctx, "example.com")
				if err != nil {
					return nil, err
				}
				defer done()
				began <- time.Now()
				return nil, errors.New("reset")
			}
		}
		w.start()
		w.client.send(ping)
		var times []time.Time
		for range 8 {
			times = append(times, <-began)
		}
		for i, fourth := range times[3:] {
			if took := fourth.Sub(times[i]); took <= second {
				t.Errorf("four handshakes began in %v", took)
			}
		}
	})
}

func TestOversizePacketsAreExplained(t *testing.T) {
	simulate(t, 1, noSecret, func(w *world) {
		var log testenv.Log
		w.options.Logger = slog.New(slog.NewTextHandler(&log, nil))
		w.connect()
		for _, size := range []int{1472, 1473, 9000} {
			_ = w.mux.Load().Send([][]byte{transporttest.Data(1, 1, size)})
		}
		if n := w.status().Oversize; n != 2 || strings.Count(log.String(), "mtu=1420") != 1 {
			t.Errorf("%d were counted, want 2; log:\n%s", n, log.String())
		}
	})
}

func TestNewNamesWhatIsWrongWithACandidate(t *testing.T) {
	good := transport.UDP("192.0.2.1:1")
	for want, bad := range map[string]transport.Candidate{
		"no Name":        {Address: good.Address, Dial: good.Dial},
		"no Dial":        {Name: "a", Address: good.Address},
		"host:port":      transport.UDP("192.0.2.1"),
		"two candidates": good,
	} {
		_, err := multiplexer.New([]transport.Candidate{good, bad}, multiplexer.Options{ClientKey: clientKey})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
