package multiplexer_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/transport"
)

// A hopLog has what a candidate with a range of ports has dialled.
type hopLog struct {
	mu    sync.Mutex
	ports []uint16
	times []time.Time
}

// makeRange turns all of a world's ports into one candidate, a.
func (w *world) makeRange() *hopLog {
	log := new(hopLog)
	each := w.candidates
	c := each[0]
	c.LastPort = uint16(len(each))
	c.Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
		port := d.Endpoint.Addr.Port()
		log.mu.Lock()
		log.ports = append(log.ports, port)
		log.times = append(log.times, time.Now())
		log.mu.Unlock()
		return each[port-1].Dial(ctx, d)
	}
	w.candidates = []transport.Candidate{c}
	w.options.Firewall = func(allowed []firewall.Endpoint) error {
		if len(allowed) > 6 {
			w.t.Errorf("the firewall is open to %v", allowed)
		}
		return w.allow(allowed)
	}
	return log
}

func TestHopsAreUnevenAndLoseNothing(t *testing.T) {
	simulate(t, 16, secret, func(w *world) {
		log := w.makeRange()
		defer w.connect()()
		w.expectSilenceUnder(45*ms, pong, 10*time.Minute)
		w.expect("a", 1)

		log.mu.Lock()
		defer log.mu.Unlock()
		var gaps []time.Duration
		for i := 1; i < len(log.ports); i++ {
			gaps = append(gaps, log.times[i].Sub(log.times[i-1]))
			if log.ports[i] == log.ports[i-1] {
				t.Errorf("a hop stayed on its port: %v", log.ports)
			}
		}
		if len(gaps) < 4 || slices.Min(gaps) < 10*second || slices.Max(gaps)-slices.Min(gaps) < 5*second {
			t.Errorf("it hopped after %v", gaps)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.allowed) != len(w.open) {
			t.Errorf("%v are allowed, for %d paths", w.allowed, len(w.open))
		}
	})
}

func TestABlockedPortIsLeftForAnother(t *testing.T) {
	bothWays(t, 16, func(w *world) {
		w.makeRange()
		defer w.connect()()
		port := w.status().Endpoint.Addr.Port()
		w.ports[port-1].SetFate(blocked)
		w.expectSilenceUnder(w.pick(2*second, 4*second), pong, 6*second)
		if s := w.status(); s.Selected != "a" || s.Endpoint.Addr.Port() == port {
			w.t.Errorf("port %d is blocked, and the status is %+v", port, s)
		}
	})
}

func TestAHopToABlockedPortCostsNothing(t *testing.T) {
	simulate(t, 16, secret, func(w *world) {
		log := w.makeRange()
		defer w.connect()()
		port := w.status().Endpoint.Addr.Port()
		w.setAll(blocked)
		w.ports[port-1].SetFate(healthy)
		w.expectSilenceUnder(45*ms, pong, 4*time.Minute)
		w.expect("a", 1)
		log.mu.Lock()
		defer log.mu.Unlock()
		if len(log.ports) < 2 {
			t.Error("no hop was tried")
		}
	})
}
