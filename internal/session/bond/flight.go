package bond

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

const (
	// maxPending is 200 ms at 450 Mbit/s.
	maxPending = 8192
	// patience is what a report may be late by before its path counts as stalled.
	patience = 100 * time.Millisecond
	// firstPatience applies until the round trip is known.
	firstPatience = time.Second
	// An older sample measures a rest, a sleep or the clocks' drift, and not its path.
	maxSampleAge = 3 * time.Second
)

// A flight is the record of what a path has sent, and what became of it.
type flight struct {
	pending  fifo[sent]
	inFlight int // bytes
	peak     int // of inFlight, since the last report

	confirmed time.Duration // when a report last named a pending packet
	reported  uint32        // its count of packets
	early     int           // counted, but not yet named, as after reordering
	losses    losses
	delivered meter
}

type sent struct {
	control.Position
	at   time.Duration
	size int
}

func (f *flight) noteSent(now time.Duration, at control.Position, size int) {
	if f.pending.len() == maxPending {
		oldest := f.pending.pop()
		f.inFlight -= oldest.size
	}
	f.pending.push(sent{at, now, size})
	f.inFlight += size
	f.peak = max(f.peak, f.inFlight)
}

// stallsAt is when the oldest pending packet should have been reported.
func (p *Path) stallsAt() time.Duration {
	since := max(p.pending.first().at, p.confirmed-p.rtt)
	if p.rtt == 0 {
		return since + firstPatience
	}
	return since + p.rtt + p.rtt/2 + lazyReport + patience
}

// confirm settles the packets up to the newest that has arrived. A path keeps
// its order, so those of them that the other end has not counted are lost.
func (p *Path) confirm(now time.Duration, g control.Progress) {
	count := 1 + slices.IndexFunc(p.pending.all(), func(s sent) bool { return s.Position == g.Newest })
	if count == 0 || g.Packets == 0 {
		return
	}
	var (
		newest sent
		bytes  int
	)
	for range count {
		newest = p.pending.pop()
		bytes += newest.size
	}
	lost := count - int(int32(g.Packets-p.reported)) - p.early
	p.early = min(max(-lost, 0), p.pending.len())
	if lost < 0 || lost >= count || p.confirmed == 0 {
		lost = 0 // or the two ends began to count at different times
	}
	p.inFlight -= bytes
	bytes = int(int64(bytes) * int64(count-lost) / int64(count))
	p.delivered.add(now, bytes)
	p.losses.add(count, lost, now, p.rtt)
	if max(now-newest.at, g.Waited) < maxSampleAge {
		p.update(now, sample{
			bytes: bytes, lost: lost > 0, peak: p.peak,
			rtt: max(now-newest.at-g.Waited, time.Microsecond), sent: newest.at, arrived: g.Arrived,
		})
	}
	p.forecast(now, newest.at+p.queues[0])
	p.confirmed = now
	p.reported = g.Packets
	p.peak = p.inFlight
	p.stalled = false
}

// forecast works out when the bottleneck will be through with all that p has
// been given, from when it was through with the newest packet reported.
func (p *Path) forecast(now, free time.Duration) {
	perByte := float64(time.Second) / p.capacity()
	for _, s := range p.pending.all() {
		free = max(free, s.at) + time.Duration(perByte*float64(s.size))
	}
	p.busy = max(free, now) + p.transmission(p.queued)
}
