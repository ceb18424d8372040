// The simulator has one goroutine, so the race detector would only slow it.
//go:build !race

package bond

import (
	"fmt"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

func atLeast(t *testing.T, what string, got, whole, share float64) {
	t.Helper()
	t.Logf("%s: %.1f of %.1f Mbit/s, %.0f%%", what, got, whole, 100*got/whole)
	if got < share*whole {
		t.Errorf("%s: want at least %.0f%%", what, 100*share)
	}
}

func (s *sim) goodput() (sum float64) {
	for _, l := range s.links {
		sum += l.goodput()
	}
	return sum
}

func TestOneFlowGetsTheSumWithShortQueues(t *testing.T) {
	for _, rates := range [][]float64{{16, 16}, {16, 32}, {8, 40}, {16, 16, 16, 16}, {1, 2}, {8, 8, 8, 8, 8, 8, 8, 8}} {
		for _, rtt := range []time.Duration{0, 30 * ms} {
			seeds(t, fmt.Sprint(rates, rtt), func(t *testing.T, seed uint64) {
				s := newSim(seed, control.Aggregate, linksOf(rtt, rates...)...)
				flow := s.tunnelled()
				s.run(2 * time.Second)
				atLeast(t, "the third second", flow.measure(time.Second), s.goodput(), 0.9)
				atLeast(t, "later", flow.measure(3*time.Second), s.goodput(), 0.9)
				for _, l := range s.links {
					if wait := l.out.queued / time.Duration(l.out.packets); l.mbit >= 8 && wait > 20*ms {
						t.Errorf("packets waited %v on average in the queue of the %v Mbit/s link", wait, l.mbit)
					}
				}
			})
		}
	}
}

func TestUnlikeLinks(t *testing.T) {
	for name, c := range map[string]struct {
		other simLink
		share float64 // of the sum; the first link alone must always be matched
	}{
		"slower":    {simLink{mbit: 10, rtt: 80 * ms}, 0.85},
		"jittery":   {simLink{mbit: 10, rtt: 50 * ms, jitter: 15 * ms}, 0.8},
		"bloated":   {simLink{mbit: 10, rtt: 40 * ms, buffer: time.Second}, 0.9},
		"shallow":   {simLink{mbit: 10, rtt: 20 * ms, buffer: 5 * ms}, 0},
		"lossy":     {simLink{mbit: 20, rtt: 20 * ms, loss: 0.05}, 0},
		"1% loss":   {simLink{mbit: 10, rtt: 80 * ms, loss: 0.01}, 0},
		"satellite": {simLink{mbit: 20, rtt: 600 * ms}, 0},
		"trickle":   {simLink{mbit: 0.25, rtt: 100 * ms, buffer: time.Second}, 0},
	} {
		seeds(t, name, func(t *testing.T, seed uint64) {
			best := &simLink{mbit: 20, rtt: 20 * ms}
			s := newSim(seed, control.Aggregate, new(c.other), best)
			flow := s.tunnelled()
			s.run(3 * time.Second)
			got := flow.measure(15 * time.Second)
			atLeast(t, "of the best link", got, best.goodput(), 0.95)
			atLeast(t, "of the sum", got, s.goodput(), c.share)
		})
	}
}

func TestThroughputFollowsALinksRate(t *testing.T) {
	for _, rtt := range []time.Duration{0, 30 * ms} {
		seeds(t, rtt.String(), func(t *testing.T, seed uint64) {
			s := newSim(seed, control.Aggregate, linksOf(rtt, 16, 16)...)
			flow := s.tunnelled()
			s.run(3 * time.Second)
			for _, mbit := range []float64{8, 16, 32, 16} {
				s.links[0].mbit = mbit
				s.run(2 * time.Second)
				atLeast(t, fmt.Sprint("the third second at ", mbit), flow.measure(time.Second), s.goodput(), 0.9)
			}
		})
	}
}

func TestALossyLinkIsTakenBackOnceItHeals(t *testing.T) {
	seeds(t, "", func(t *testing.T, seed uint64) {
		s := newSim(seed, control.Aggregate, linksOf(10*ms, 8, 8)...)
		s.links[0].loss = 0.05
		flow := s.tunnelled()
		s.run(5 * time.Second)
		if got := s.near.paths[0].status(s.near.now); !got.LeftOut || got.SendLoss < 0.02 || got.SendLoss > 0.09 {
			t.Errorf("at 5%% loss the path's status is %+v", got)
		}
		s.links[0].loss = 0
		s.run(20 * time.Second)
		atLeast(t, "healed", flow.measure(3*time.Second), s.goodput(), 0.9)
	})
}

func TestAPathSharesItsLinkWithARival(t *testing.T) {
	for _, buffer := range []time.Duration{20 * ms, 50 * ms} {
		for _, rtt := range []time.Duration{ms, 30 * ms} {
			seeds(t, fmt.Sprint(buffer, "+", rtt), func(t *testing.T, seed uint64) {
				shared := &simLink{mbit: 16, rtt: rtt, buffer: buffer}
				own := &simLink{mbit: 4, rtt: rtt}
				s := newSim(seed, control.Aggregate, shared, own)
				flow := s.tunnelled()
				s.run(2 * time.Second)
				rival := s.direct(shared)
				s.run(5 * time.Second)
				atLeast(t, "the rival", rival.measure(25*time.Second), shared.goodput(), 0.3)
				atLeast(t, "the bond", flow.rate(25*time.Second)-own.goodput(), shared.goodput(), 0.1)
			})
		}
	}
}

// A queue that never drains would pass for a longer route, and so grow for ever.
func TestQueuesStayShortForMinutes(t *testing.T) {
	s := newSim(0, control.Aggregate, linksOf(20*ms, 4, 4)...)
	flow := s.tunnelled()
	l := s.links[0]
	s.run(6 * rttMemory)
	l.out.queued = 0
	l.out.packets = 0
	atLeast(t, "at the end", flow.measure(rttMemory), s.goodput(), 0.95)
	if wait := l.out.queued / time.Duration(l.out.packets); wait > 25*ms {
		t.Errorf("packets waited %v on average", wait)
	}
}

func TestAFloodLeavesARivalItsShare(t *testing.T) {
	seeds(t, "", func(t *testing.T, seed uint64) {
		s := newSim(seed, control.Aggregate, linksOf(20*ms, 8, 2)...)
		rival := s.direct(s.links[0])
		shared := s.links[0]
		s.stream(ms/2, 20*time.Second)
		got := rival.rate(15 * time.Second)
		atLeast(t, "the rival", got, shared.goodput(), 0.3)
		atLeast(t, "the bond", shared.goodput()-got, shared.goodput(), 0.25)
	})
}
