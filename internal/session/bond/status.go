package bond

import (
	"math"
	"time"
)

// Status is a snapshot of a [Path].
type Status struct {
	Stalled bool          // what it sent is overdue
	LeftOut bool          // it would make things worse, and carries only copies
	Silence time.Duration // since data or a report last came

	RoundTrip             time.Duration
	SendRate, ReceiveRate float64 // bytes a second that arrived lately
	SendLoss, ReceiveLoss float64 // from 0 to 1
}

func (p *Path) status(now time.Duration) Status {
	return Status{
		Stalled: p.stalled, LeftOut: p.leftOut != 0, Silence: now - p.heard, RoundTrip: p.rtt,
		SendRate: p.delivered.rate(now), ReceiveRate: p.received.rate(now),
		SendLoss: p.losses.share, ReceiveLoss: float64(p.peerLoss) / math.MaxUint16,
	}
}

const meterPeriod = 250 * time.Millisecond

// A meter measures a rate over the last meterPeriod.
type meter struct {
	period     time.Duration // the start of this one
	this, last int           // bytes
}

func (m *meter) add(now time.Duration, bytes int) {
	if age := now - m.period; age >= meterPeriod {
		m.last = m.this
		if age >= 2*meterPeriod {
			m.last = 0
		}
		m.period = now.Truncate(meterPeriod)
		m.this = 0
	}
	m.this += bytes
}

func (m *meter) rate(now time.Duration) float64 {
	m.add(now, 0)
	return (float64(m.this) + float64(m.last)*(1-float64(now-m.period)/float64(meterPeriod))) / meterPeriod.Seconds()
}
