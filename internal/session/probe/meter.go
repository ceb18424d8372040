package probe

import (
	"slices"
	"time"
)

const (
	// A rate is taken over at least minSpan. Loss is taken over EnoughPackets too,
	// as far as maxSpan allows.
	minSpan = 2 * time.Second
	maxSpan = 10 * time.Second
	// EnoughPackets tell a loss of a third from none.
	EnoughPackets = 40

	sampleGap  = time.Second
	roundTrips = 5
)

// A Meter measures a path by the traffic that flows anyway.
type Meter struct {
	kept   []Sample // sampleGap apart, the oldest first
	newest Sample
	rtts   []time.Duration // the last few
	lowest time.Duration
}

// Add takes a sample, and reports whether large packets have begun to vanish.
func (m *Meter) Add(s Sample) (largeVanish bool) {
	if len(m.kept) > 0 {
		largeVanish = s.up.lostOnlyLarge(m.newest.up) || s.down.lostOnlyLarge(m.newest.down)
	}
	m.newest = s
	if len(m.kept) == 0 || s.At.Sub(m.kept[len(m.kept)-1].At) >= sampleGap {
		m.kept = append(m.kept, s)
	}
	for len(m.kept) > 2 && s.At.Sub(m.kept[0].At) > maxSpan {
		m.kept = slices.Delete(m.kept, 0, 1)
	}
	rtt := s.RoundTrip()
	m.rtts = append(m.rtts, rtt)
	if len(m.rtts) > roundTrips {
		m.rtts = slices.Delete(m.rtts, 0, 1)
	}
	if m.lowest == 0 || rtt < m.lowest {
		m.lowest = rtt
	}
	return largeVanish
}

// Restart forgets the samples, whose counters no longer hold or were disturbed.
func (m *Meter) Restart() {
	m.kept = m.kept[:0]
	m.rtts = m.rtts[:0]
}

// Newest returns the last sample, or the zero value.
func (m *Meter) Newest() Sample { return m.newest }

// Lowest returns the shortest round trip that the path has ever had.
func (m *Meter) Lowest() time.Duration { return m.lowest }

// Recent returns the path's quality in the last seconds, unless that is unknown.
func (m *Meter) Recent() (q Quality, known bool) {
	if len(m.kept) == 0 || m.newest.At.Sub(m.kept[0].At) < minSpan {
		return q, false
	}
	q.Up = m.recent(func(s Sample) totals { return s.up })
	q.Down = m.recent(func(s Sample) totals { return s.down })
	var rtts [roundTrips]time.Duration
	q.setRoundTrips(append(rtts[:0], m.rtts...))
	return q, true
}

func (m *Meter) recent(direction func(Sample) totals) (f Flow) {
	rate := -1.0
	for _, s := range slices.Backward(m.kept) {
		if m.newest.At.Sub(s.At) < minSpan {
			continue
		}
		f = direction(m.newest).since(direction(s))
		if rate < 0 {
			rate = f.Rate
		}
		if f.Sent >= EnoughPackets {
			break
		}
	}
	return Flow{Sent: f.Sent, Lost: f.Lost, Rate: rate}
}

// setRoundTrips sorts its argument, which must not be empty.
func (q *Quality) setRoundTrips(rtts []time.Duration) {
	slices.Sort(rtts)
	q.Low = rtts[0]
	q.RoundTrip = rtts[len(rtts)/2]
	q.High = rtts[len(rtts)*9/10]
}

// BytesUntil returns how much has crossed the path, both ways, from the last sample to s.
func (m *Meter) BytesUntil(s Sample) float64 {
	if len(m.kept) == 0 {
		return 0
	}
	return float64(s.up.got.minus(m.newest.up.got).Bytes) + float64(s.down.got.minus(m.newest.down.got).Bytes)
}
