// Package probe measures one path from the client's end, by the joins sent on it
// and the relay's acknowledgements. It does no I/O and reads no clock.
package probe

import (
	"math"
	"math/bits"
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// MinPace is the least time between two probes on one path.
	MinPace = 20 * time.Millisecond
	// MaxPace is the most, while probes go missing and WireGuard is sending.
	MaxPace = 250 * time.Millisecond
	// IdleAfter is 20 to 25 s with jitter, below the 30 s of short NAT mappings.
	IdleAfter = 20 * time.Second
	// FirstTimeout applies until the round trip is measured.
	FirstTimeout = 300 * time.Millisecond
	// MaxLost is the longest run of lost probes that LostAt can be asked about.
	MaxLost = 6

	minTimeout = 50 * time.Millisecond

	// Loss is heavy if it takes so many of the last 16 joins. An outage or a full
	// queue takes them in one run, so there must be several.
	heavyLost = 8
	heavyRuns = 3
)

// A Log is a path's record of joins and acknowledgements.
type Log struct {
	// The ring holds enough joins for a round trip of 2.5 s at MinPace.
	ring     [128]Join
	joins    int
	lastJoin time.Time
	stretch  float64 // of the wait after lastJoin, from 1 to 1.25

	misses  int                // joins since the last acknowledgement
	unacked [MaxLost]time.Time // when the first of those left

	acks      int
	lastAcked uint64
	lastAck   time.Time
	rtts      [2]time.Duration // the newest first

	settled int    // joins up to the newest that was acknowledged
	lost    uint16 // a bit for each of the last of those, the newest lowest
}

// A Join is the record of one.
type Join struct {
	Seq    uint64
	Left   time.Time
	Sent   Count // on the path, until then
	number int   // among the path's joins
}

// NoteJoin records a join. Chance is from 0 to 1, and keeps the next off a fixed beat.
func (l *Log) NoteJoin(seq uint64, sent Count, now time.Time, chance float64) {
	l.ring[l.joins%len(l.ring)] = Join{seq, now, sent, l.joins}
	if l.misses < len(l.unacked) {
		l.unacked[l.misses] = now
	}
	l.joins++
	l.misses++
	l.lastJoin = now
	l.stretch = 1 + chance/4
}

// IsNews reports whether an acknowledgement of seq is neither a replay nor overtaken.
func (l *Log) IsNews(seq uint64) bool { return seq > l.lastAcked }

// NoteAck records the acknowledgement of a join, and returns that if it still knows it.
func (l *Log) NoteAck(seq uint64, now time.Time) (join Join, known bool) {
	rtt := 4 * FirstTimeout // so old that the ring has lost it
	for _, j := range l.ring {
		if j.Seq == seq {
			rtt = now.Sub(j.Left)
			join = j
			known = true
		}
	}
	if known {
		l.settle(join)
	}
	l.acks++
	if l.acks <= 2 {
		l.rtts[0] = rtt // the first may have waited for WireGuard, so the second replaces it
	}
	l.rtts = [2]time.Duration{rtt, l.rtts[0]}
	l.lastAcked = seq
	l.lastAck = now
	l.misses = 0
	return join, known
}

// settle counts the joins that an answered one has overtaken as lost.
func (l *Log) settle(answered Join) {
	for ; l.settled < answered.number; l.settled++ {
		l.lost = l.lost<<1 | 1
	}
	l.lost <<= 1
	l.settled++
}

// HeavyLoss returns the least share that the worse direction loses, if the last few
// joins show it beyond doubt, and otherwise zero. They are small, so no MTU is to blame.
func (l *Log) HeavyLoss() float64 {
	lost := bits.OnesCount16(l.lost)
	runs := bits.OnesCount16(l.lost &^ (l.lost << 1))
	if lost < heavyLost || runs < heavyRuns {
		return 0
	}
	return 1 - math.Sqrt(1-float64(lost)/16)
}

// Joins returns how many were sent.
func (l *Log) Joins() int { return l.joins }

// Acks returns how many acknowledgements came.
func (l *Log) Acks() int { return l.acks }

// Misses returns how many joins were sent since the last acknowledgement.
func (l *Log) Misses() int { return l.misses }

// LastJoin returns when the newest join left.
func (l *Log) LastJoin() time.Time { return l.lastJoin }

// LastAck returns when the newest acknowledgement came.
func (l *Log) LastAck() time.Time { return l.lastAck }

// RoundTrip returns the newest sample, or zero.
func (l *Log) RoundTrip() time.Duration { return l.rtts[0] }

// Timeout is how long an acknowledgement may take. Samples are seconds apart,
// so an average would lag far behind a queue.
func (l *Log) Timeout() time.Duration {
	if l.acks == 0 {
		return FirstTimeout
	}
	rtt := max(l.rtts[0], l.rtts[1])
	return max(rtt+rtt/4+MinPace, minTimeout)
}

// LostAt returns when n joins in a row will have had their time, and no answer.
func (l *Log) LostAt(n int) time.Time {
	return when.If(l.misses >= n, l.unacked[n-1].Add(l.Timeout()))
}

// UnansweredFor returns when the oldest unanswered join will have waited for d.
func (l *Log) UnansweredFor(d time.Duration) time.Time {
	return when.If(l.misses > 0, l.unacked[0].Add(d))
}

// After returns d past an event, and up to a quarter more.
func (l *Log) After(event time.Time, d time.Duration) time.Time {
	return when.After(event, time.Duration(float64(d)*l.stretch))
}

// AfterJoin is After for the newest join.
func (l *Log) AfterJoin(d time.Duration) time.Time { return l.After(l.lastJoin, d) }

// RetryAt returns when to repeat a join that has no answer. Repeats come quickly
// at first, and slow down as the silence lasts; less so while WireGuard sends.
func (l *Log) RetryAt(sending bool) time.Time {
	if l.misses <= 1 {
		return l.AfterJoin(l.Timeout())
	}
	limit := IdleAfter
	if sending {
		limit = max(MaxPace, l.Timeout()/4)
	}
	silence := l.lastJoin.Sub(l.unacked[0])
	return l.AfterJoin(min(max(MinPace, l.Timeout()/4, silence/10), limit))
}
