package netlab

import (
	"slices"
	"testing"
	"time"
)

const ms = time.Millisecond

// burst sends packets of 1000 bytes at one moment, and returns how long those took that arrived.
func burst(b *rulebook, packet Traffic, count int, now time.Time) (took []time.Duration) {
	for range count {
		if at, ok := b.arrival(packet, 1000, now); ok {
			took = append(took, at.Sub(now))
		}
	}
	return took
}

func TestRateQueuesAndThenDrops(t *testing.T) {
	b := newRulebook(Up)
	slow, other := Traffic{UDP, 4000, Up}, Traffic{TCP, 4000, Up}
	b.set(Traffic{}, Conditions{Delay: 100 * ms})
	b.set(Traffic{Protocol: UDP}, Conditions{Delay: ms, Kbit: 800, Queue: 25 * ms})
	start := time.Now()
	for _, step := range []struct {
		at     time.Duration
		packet Traffic
		want   []time.Duration
	}{
		{0, slow, []time.Duration{111 * ms, 121 * ms, 131 * ms}},
		{0, other, slices.Repeat([]time.Duration{100 * ms}, 5)},
		{10 * ms, slow, []time.Duration{131 * ms}},
		{time.Hour, slow, []time.Duration{111 * ms, 121 * ms, 131 * ms}},
	} {
		if got := burst(&b, step.packet, 5, start.Add(step.at)); !slices.Equal(got, step.want) {
			t.Errorf("at %v, %+v took %v; want %v", step.at, step.packet, got, step.want)
		}
	}
}

func TestLossTakesItsShare(t *testing.T) {
	b := newRulebook(Up)
	b.set(Traffic{}, Conditions{Loss: 0.2})
	if n := len(burst(&b, Traffic{UDP, 4000, Up}, 10000, time.Now())); n < 7800 || n > 8200 {
		t.Errorf("%d of 10000 arrived, want about 8000", n)
	}
}
