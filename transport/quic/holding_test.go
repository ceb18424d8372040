package quic

import (
	"math"
	"testing"
	"testing/synctest"
	"time"
)

// A slowSender is quic-go's queue of 32, in front of a path that takes a packet each gap.
type slowSender struct {
	holding
	gap     time.Duration
	leaving []time.Time // of what is queued
	total   uint64
}

func newSlowSender(gap time.Duration) *slowSender {
	s := &slowSender{gap: gap}
	s.holding = newHolding(func() uint64 {
		for len(s.leaving) > 0 && !s.leaving[0].After(time.Now()) {
			s.leaving = s.leaving[1:]
			s.total += minPacket + 30
		}
		return s.total
	})
	return s
}

// fill sends for two seconds, and returns the packets and the longest wait of the last.
func (s *slowSender) fill() (packets int, longest time.Duration) {
	for start := time.Now(); time.Since(start) < 2*time.Second; {
		for room := min(s.wait(nil), 64<<10); room > 0; room -= minPacket {
			s.add(minPacket)
			last := time.Now()
			if n := len(s.leaving); n > 0 {
				last = s.leaving[n-1]
				if n >= 32 {
					time.Sleep(time.Until(s.leaving[n-32]))
				}
			}
			s.leaving = append(s.leaving, last.Add(s.gap))
			if since := time.Since(start); since > time.Second && since < 2*time.Second {
				packets++
				longest = max(longest, time.Until(last))
			}
		}
	}
	return packets, longest
}

func TestHoldingKeepsThePathBusyAndTheQueueShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlowSender(0)
		for _, gap := range []time.Duration{50 * time.Microsecond, 5 * time.Millisecond, time.Millisecond, 12 * time.Millisecond, 50 * time.Microsecond} {
			s.gap = gap
			packets, longest := s.fill()
			if most := int(time.Second / gap); packets < most*95/100 || longest > 2*holdTarget+gap {
				t.Errorf("a packet each %v: sent %d of %d, which waited up to %v", gap, packets, most, longest)
			}
		}
	})
}

func TestHoldingOutlastsDatagramsThatNeverLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHolding(func() uint64 { return 0 })
		for range 32 {
			h.add(minPacket)
		}
		time.Sleep(2 * holdTarget)
		closed := make(chan struct{})
		close(closed)
		start := time.Now()
		if h.wait(closed) != math.MaxInt || time.Since(start) > 0 {
			t.Error("waited on a closed connection")
		}
		if room := h.wait(nil); room <= 0 || time.Since(start) > maxHoldTime {
			t.Errorf("room for %d bytes after %v", room, time.Since(start))
		}
	})
}
