package congestion

import (
	"testing"
	"time"
)

func TestTellsChanceFromCongestion(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		shortest time.Duration
		queue    func(round int) time.Duration
		every    int // rounds, between repairs
		want     bool
	}{
		"cubic fills a queue": {80 * ms, func(round int) time.Duration { return time.Duration((round+1)%12) * 4 * ms }, 12, false},
		"a rare loss":         {80 * ms, func(int) time.Duration { return 2 * ms }, 40, true},
		"a lossy radio":       {80 * ms, func(int) time.Duration { return 30 * ms }, 6, true},
		"a sound radio":       {80 * ms, func(int) time.Duration { return 30 * ms }, 20, false},
		"the next machine":    {ms / 10, func(int) time.Duration { return 0 }, 1, false},
	} {
		var w Watch
		r := Reading{At: time.Unix(1, 0), Shortest: c.shortest}
		lossy := false
		for round := 1; round < 200 && !lossy; round++ {
			r.RoundTrip = c.shortest + c.queue(round)
			r.At = r.At.Add(r.round())
			if round%c.every == 0 {
				r.Resent++
			}
			lossy = w.IsLossy(r)
		}
		if lossy != c.want {
			t.Errorf("%s: lossy is %v", name, lossy)
		}
	}
}
