package probe

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// FillerSize is the mean, with control.MaxSize the most.
	FillerSize = control.MaxSize - 48

	// LightRate is in bytes a second.
	LightRate = 64e3

	// A stage of a test is long enough for jitter to matter little, and has enough
	// packets to tell a loss of a third from none, and to outlast known filters,
	// which cut a flow after some 25.
	minStage     = 500 * time.Millisecond
	stagePackets = 72
	// A test has failed if its last joins, this many, get no answer.
	deadAfter = 12

	minWarmUp    = 200 * time.Millisecond
	minFillerGap = 4 * time.Millisecond
)

// A Load is what a test puts on a path, besides a join every MinPace.
type Load struct {
	Up, Down   float64 // bytes a second of fillers
	LargeJoins bool
}

// HasFillers reports whether l can show a limit on the rate.
func (l Load) HasFillers() bool { return l.Up+l.Down > 0 }

// IsLight reports whether l takes little of any link but the slowest.
func (l Load) IsLight() bool { return l.Up+l.Down <= LightRate }

// warmUp is for a bucket to empty, and for a transport's own window to open.
func (l Load) warmUp(rtt time.Duration) time.Duration {
	if !l.HasFillers() {
		return 0
	}
	return max(minWarmUp, 3*rtt)
}

// Cost returns about how many bytes a test of one stage takes, both ways together.
func (l Load) Cost(rtt time.Duration) float64 {
	const joins = stagePackets * 2 * (control.MinJoin + 32)
	return (l.Up+l.Down)*(l.warmUp(rtt)+minStage).Seconds() + joins
}

// A Test puts a load on a path for a second or two, and measures what arrives.
type Test struct {
	Load
	measureFrom time.Time
	stageEnds   time.Time // at the earliest
	packetsLeft int       // in this stage

	lastFill    time.Time
	up, down    float64 // bytes that are due
	first, last Sample
	roundTrips  []time.Duration
}

// NewTest starts one on a path with that round trip.
func NewTest(load Load, rtt time.Duration, now time.Time) *Test {
	t := &Test{Load: load, measureFrom: now.Add(load.warmUp(rtt)), lastFill: now}
	t.Extend(t.measureFrom)
	return t
}

// Extend adds a stage, for a surer result.
func (t *Test) Extend(from time.Time) {
	t.stageEnds = from.Add(minStage)
	t.packetsLeft = stagePackets
	if from.After(t.measureFrom) {
		t.lastFill = from
	}
}

func (t *Test) isSending(log *Log) bool {
	return t.packetsLeft > 0 || log.LastJoin().Before(t.stageEnds)
}

// JoinAt returns when the next join is due.
func (t *Test) JoinAt(log *Log) time.Time { return when.If(t.isSending(log), log.AfterJoin(MinPace)) }

// NoteJoin records that one was sent.
func (t *Test) NoteJoin(now time.Time) { t.count(1, now) }

// FillAt returns when Fill is due. Fillers go about two at a time, since a policer
// would drop a burst.
func (t *Test) FillAt(log *Log) time.Time {
	if !t.HasFillers() || !t.isSending(log) {
		return when.Never()
	}
	gap := time.Duration(2 * FillerSize / max(t.Up, t.Down) * float64(time.Second))
	return log.After(t.lastFill, min(max(gap, minFillerGap), MinPace))
}

// Fill returns how many fillers to send now, and how many to ask for.
func (t *Test) Fill(now time.Time) (up, down int) {
	elapsed := min(now.Sub(t.lastFill), 2*MinPace).Seconds() // a late timer makes no burst
	t.lastFill = now
	t.up += t.Up * elapsed
	t.down += t.Down * elapsed
	up = int(t.up / FillerSize)
	down = int(t.down / FillerSize)
	t.up -= float64(up * FillerSize)
	t.down -= float64(down * FillerSize)
	t.count(max(up, down), now)
	return up, down
}

func (t *Test) count(packets int, now time.Time) {
	if !now.Before(t.measureFrom) {
		t.packetsLeft -= packets
	}
}

// Add takes a sample.
func (t *Test) Add(s Sample) {
	if s.JoinLeft.Before(t.measureFrom) {
		return
	}
	if t.roundTrips == nil {
		t.first = s
	}
	t.last = s
	t.roundTrips = append(t.roundTrips, s.RoundTrip())
}

// EndsAt returns when the last answers will have had their time.
func (t *Test) EndsAt(log *Log) time.Time {
	if t.isSending(log) {
		return when.Never()
	}
	if t.last.JoinLeft.Equal(log.LastJoin()) {
		return when.AtOnce()
	}
	return log.LastJoin().Add(log.Timeout())
}

// Result returns the path's quality under the load. A path that was silent for
// most of the test, or at its end, counts as having lost everything.
func (t *Test) Result(log *Log) (q Quality) {
	measured := t.last.JoinLeft.Sub(t.first.JoinLeft)
	tail := log.LastJoin().Sub(t.last.JoinLeft)
	if measured < minStage/3 || tail > max(deadAfter*MinPace, measured/4) {
		lost := Flow{Sent: stagePackets, Lost: stagePackets}
		return Quality{Up: lost, Down: lost}
	}
	q.Up = t.last.up.since(t.first.up)
	q.Down = t.last.down.since(t.first.down)
	q.setRoundTrips(t.roundTrips)
	if !t.HasFillers() { // so a queue that grew was another's doing
		q.Up.Lag = 0
		q.Down.Lag = 0
	}
	return q
}
