package multiplexer

import (
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/probe"
)

// measured returns a path that loses some of 100 packets down, and delivers a rate.
func measured(lost int, rate float64, roundTrip time.Duration) contender {
	return contender{Quality: probe.Quality{
		Up: probe.Flow{Sent: 100}, Down: probe.Flow{Sent: 100, Lost: lost, Rate: rate},
		Low: roundTrip, RoundTrip: roundTrip, High: roundTrip,
	}}
}

func TestRank(t *testing.T) {
	const near, far = 40 * time.Millisecond, 400 * time.Millisecond
	held := complaint{down: 100}
	lossyUp := measured(0, 175, near)
	lossyUp.Up.Lost = 30
	// Both ways of one link are full, so most requests for load are lost.
	crowded := func(lost int, rate float64) contender {
		c := measured(lost, rate, near)
		c.Up.Lost = 55
		return c
	}
	repairing := measured(0, 0, 2*near)
	repairing.isStream = true
	for name, test := range map[string]struct {
		contest
		want verdict
	}{
		"faster":                        {contest{current: measured(43, 100, near), other: measured(0, 175, near), complaint: held}, move},
		"a little faster":               {contest{current: measured(43, 100, near), other: measured(35, 114, near), complaint: held}, stay},
		"faster, perhaps by chance":     {contest{current: measured(43, 100, near), other: measured(29, 124, near), complaint: held}, unsure},
		"faster, by luck on the way up": {contest{current: crowded(60, 70), other: crowded(5, 105), complaint: held}, unsure},
		"the larger share of one link":  {contest{current: measured(77, 40, near), other: measured(66, 60, near), complaint: held}, stay},
		"faster, but lossy":             {contest{current: measured(43, 100, near), other: lossyUp, complaint: held}, stay},
		"cleaner":                       {contest{current: measured(30, 0, near), other: measured(1, 0, near)}, move},
		"as lossy":                      {contest{current: measured(30, 0, near), other: measured(22, 0, near)}, stay},
		"a stream that hides its loss":  {contest{current: measured(30, 0, near/2), other: repairing}, stay},
		"nearer":                        {contest{current: measured(0, 0, far), other: measured(0, 0, near)}, move},
		"equal":                         {contest{current: measured(0, 0, near), other: measured(0, 0, near)}, stay},
		"equal, and preferred":          {contest{current: measured(0, 0, near), other: measured(0, 0, near), preferred: true}, move},
		"preferred, but lossy":          {contest{current: measured(0, 0, near), other: measured(20, 0, near), preferred: true}, stay},
		"preferred, but far":            {contest{current: measured(0, 0, near), other: measured(0, 0, far), preferred: true}, stay},
	} {
		test.sameLoad = true
		got, reason := rank(test.contest)
		if got != test.want || (got == move && reason == "") {
			t.Errorf("%s: verdict %d, want %d; %q", name, got, test.want, reason)
		}
		test.current, test.other = test.other, test.current
		if back, _ := rank(test.contest); got == move && back == move && !test.preferred {
			t.Errorf("%s: it would move back", name)
		}
	}
}
