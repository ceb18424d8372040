package multiplexer_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/multiplexer"
)

// side runs f on a side path of the nth candidate.
func (w *world) side(n int, f func(side *multiplexer.SidePath)) {
	w.t.Helper()
	trials := 0
	for side, err := range w.mux.Load().SidePaths(w.t.Context(), w.candidates[n]) {
		testenv.Check(w.t, err)
		go func() { _ = side.Receive(func([][]byte) { w.t.Error("a side path got the tunnel's packets") }) }()
		f(side)
		trials++
	}
	if trials != 1 {
		w.t.Errorf("%d trials of one address", trials)
	}
}

func probeOnce(side *multiplexer.SidePath, size int) error {
	ctx, cancel := context.WithTimeout(context.Background(), second)
	defer cancel()
	return side.Probe(ctx, size)
}

func TestSidePathLeavesTheTunnelAlone(t *testing.T) {
	simulate(t, 2, secret, func(w *world) {
		w.connect()
		before := len(w.history())
		w.side(1, func(side *multiplexer.SidePath) {
			go func() {
				for range 64 {
					if err := probeOnce(side, 1000); err != nil {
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
			w.side(1, func(side *multiplexer.SidePath) {
				for range 8 {
					if fits, large := probeOnce(side, 1301), probeOnce(side, 1302); fits != nil || large == nil {
						t.Errorf("up %v: 1301 bytes: %v; 1302 bytes: %v", direction, fits, large)
					}
				}
			})
		}
	})
}

func TestCloseEndsASidePath(t *testing.T) {
	simulate(t, 1, noSecret, func(w *world) {
		w.start()
		w.side(0, func(side *multiplexer.SidePath) {
			if err := probeOnce(side, 0); !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("a probe without a secret: %v", err)
			}
			w.mux.Load().Close()
			if got, want := w.history(), []string{"allow a", "dial a", "close a", "allow "}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
		for _, err := range w.mux.Load().SidePaths(t.Context(), w.candidates[0]) {
			if !errors.Is(err, net.ErrClosed) {
				t.Errorf("after Close: %v", err)
			}
		}
	})
}
