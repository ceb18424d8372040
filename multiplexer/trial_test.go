package multiplexer_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/multiplexer"
)

// trial runs f on a trial of the nth candidate.
func (w *world) trial(n int, f func(trial *multiplexer.Trial)) {
	w.t.Helper()
	trials := 0
	for trial, err := range w.mux.Load().Trials(w.t.Context(), w.candidates[n]) {
		check(w.t, err)
		go func() { _ = trial.Receive(func([][]byte) { w.t.Error("a trial got the tunnel's packets") }) }()
		f(trial)
		trials++
	}
	if trials != 1 {
		w.t.Errorf("%d trials of one address", trials)
	}
}

func probeOnce(trial *multiplexer.Trial, size int) error {
	ctx, cancel := context.WithTimeout(context.Background(), second)
	defer cancel()
	return trial.Probe(ctx, size)
}

func TestTrialLeavesTheTunnelAlone(t *testing.T) {
	simulate(t, 2, secret, func(w *world) {
		w.connect()
		before := len(w.history())
		w.trial(1, func(trial *multiplexer.Trial) {
			go func() {
				for range 64 {
					if err := probeOnce(trial, 1000); err != nil {
						t.Error(err)
					}
				}
			}()
			w.expectSilenceUnder(30*ms, pong, 3*second)
		})
		if got, want := w.history()[before:], []string{"allow ab", "dial b", "close b", "allow a"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		w.expect("a", 1)
	})
}

func TestLargeProbesAreExactBothWays(t *testing.T) {
	simulate(t, 2, secret, func(w *world) {
		w.connect()
		for _, direction := range []bool{true, false} {
			w.ports[1].SetFate(func(_ int, up bool, p []byte) (time.Duration, bool) { return ms, up != direction || len(p) <= 1301 })
			w.trial(1, func(trial *multiplexer.Trial) {
				for range 8 {
					if fits, large := probeOnce(trial, 1301), probeOnce(trial, 1302); fits != nil || large == nil {
						t.Errorf("up %v: 1301 bytes: %v; 1302 bytes: %v", direction, fits, large)
					}
				}
			})
		}
	})
}

func TestCloseEndsATrial(t *testing.T) {
	simulate(t, 1, noSecret, func(w *world) {
		w.start()
		w.trial(0, func(trial *multiplexer.Trial) {
			if err := probeOnce(trial, 0); !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("a probe without a secret: %v", err)
			}
			w.mux.Load().Close()
			if got, want := w.history(), []string{"allow a", "dial a", "close a", "allow "}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
		for _, err := range w.mux.Load().Trials(t.Context(), w.candidates[0]) {
			if !errors.Is(err, net.ErrClosed) {
				t.Errorf("after Close: %v", err)
			}
		}
	})
}
