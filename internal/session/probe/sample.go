package probe

import (
	"math"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

// A Sample is the state of a path's counters, as one join and its ack found them.
// Both travel in line with the data, so two samples tell what became of it.
type Sample struct {
	JoinLeft, At time.Time
	up, down     totals
}

// totals are of one direction. The times are by the clocks of its two ends.
type totals struct {
	sent, got     Count
	sentAt, gotAt time.Duration
	largest       int // that has arrived since the last sample
}

// Received is what the client itself has counted of the downlink.
type Received struct {
	Count
	Largest int
	Missing uint32 // see Gaps
}

// NewSample returns the sample for an ack that has a tally.
func NewSample(join Join, tally control.Tally, r Received, now time.Time) Sample {
	relayClock := time.Duration(tally.Clock) * time.Millisecond
	return Sample{
		JoinLeft: join.Left, At: now,
		up:   totals{join.Sent, Count{tally.PacketsIn, tally.BytesIn}, clock(join.Left), relayClock, int(tally.LargestIn)},
		down: totals{Count{tally.PacketsOut, tally.BytesOut}, r.Count, relayClock, clock(now), r.Largest},
	}
}

// BlindSample returns what can be seen with no ack: the downlink alone.
func BlindSample(r Received, now time.Time) Sample {
	sent := Count{r.Packets + r.Missing, r.Bytes}
	return Sample{JoinLeft: now, At: now, down: totals{sent, r.Count, clock(now), clock(now), r.Largest}}
}

// EchoSample returns the sample for an ack with no tally. The joins that got no
// answer stand for the uplink's loss.
func (l *Log) EchoSample(join Join, r Received, now time.Time) Sample {
	s := BlindSample(r, now)
	s.JoinLeft = join.Left
	joins := Count{uint32(join.number + 1), join.Sent.Bytes}
	acks := Count{uint32(l.acks), join.Sent.Bytes}
	s.up = totals{sent: joins, got: acks, sentAt: clock(join.Left), gotAt: clock(now)}
	return s
}

// epoch keeps differences of clock monotonic.
var epoch = time.Now()

func clock(t time.Time) time.Duration { return t.Sub(epoch) }

// RoundTrip returns how long the sample's join waited.
func (s Sample) RoundTrip() time.Duration { return s.At.Sub(s.JoinLeft) }

// A Flow is what one direction of a path did over some time.
type Flow struct {
	Sent, Lost int     // packets
	Rate       float64 // bytes a second that arrived
	// Lag is the share by which arriving took longer than sending, as a queue grew.
	Lag float64
}

func (t totals) since(earlier totals) Flow {
	sent := t.sent.minus(earlier.sent)
	got := t.got.minus(earlier.got)
	f := Flow{Sent: max(int(int32(sent.Packets)), 0)}
	f.Lost = min(max(int(int32(sent.Packets-got.Packets)), 0), f.Sent)
	if arriving := t.gotAt - earlier.gotAt; arriving > 0 {
		f.Rate = float64(got.Bytes) / arriving.Seconds()
		f.Lag = max(1-float64(t.sentAt-earlier.sentAt)/float64(arriving), 0)
	}
	return f
}

// Loss returns the share of packets that were lost.
func (f Flow) Loss() float64 { return float64(f.Lost) / float64(max(f.Sent, 1)) }

// LossError returns the standard error of Loss.
func (f Flow) LossError() float64 {
	return math.Sqrt(f.Loss() * (1 - f.Loss()) / float64(max(f.Sent, 1)))
}

// lostOnlyLarge reports whether packets were lost since the last sample, and seem
// to have been larger than any that arrived.
func (t totals) lostOnlyLarge(last totals) bool {
	lost := t.since(last).Lost
	lostBytes := int(int32(t.sent.minus(last.sent).Bytes - t.got.minus(last.got).Bytes))
	if lostBytes == 0 { // only their numbers were missed
		return lost >= 3 && t.largest > 0 && t.largest < MinPacket
	}
	return lost > 0 && lostBytes/lost > max(t.largest, MinPacket/2)
}

// A Quality is what a path did over some time.
type Quality struct {
	Up, Down Flow
	// The round trip: at best, typically, and in the slowest tenth.
	Low, RoundTrip, High time.Duration
}
