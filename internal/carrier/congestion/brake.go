package congestion

import (
	"slices"
	"time"
)

const (
	// The limit is within these shares of the best recent rate.
	minGain = 0.85
	maxGain = 1.25
	// One round in probeEvery has maxGain whatever the queue, which may be another's.
	probeEvery = 6
	memory     = probeEvery + 2 // rounds

	// minWindow is the fewest bytes of a round, from which TCP can still repair a loss quickly.
	minWindow = 6000

	// A queue overflows if a round resends so many segments. Fewer may be a radio's losses.
	floodSegments = 3
	floodShare    = 0.08

	// A brake goes off after so long without a queue, or if the path proves so much faster.
	releaseAfter = 5 * time.Second
	releaseAbove = 1.4
)

// A Brake keeps BBR from flooding a path with a tunnel.
//
// BBR sends at almost three times the path's rate until its sender has had more
// than that to send for a while. The flows in a tunnel seldom have: they see no
// loss, only the wait for its repair. BBR also takes short segments for full ones.
// So it can resend a third of everything for good, and each repair holds up all
// that follows. Once a queue overflows, a brake limits it to about what arrives.
type Brake struct {
	last      Reading
	rates     [memory]float32 // bytes a second
	round     uint
	heldUp    bool
	onAt      float32 // the best rate when it came on; zero while it is off
	lastQueue time.Time
	limit     float64
}

// NoteWait says that the sender has had more than the path would take.
func (b *Brake) NoteWait() { b.heldUp = true }

// Limit returns the most bytes a second to send from now on, or zero for any number.
func (b *Brake) Limit(r Reading) float64 {
	round := r.round()
	if r.At.Sub(b.last.At) < round {
		return b.limit
	}
	best := b.noteRate(rateBetween(b.last, r))
	queue := r.queue()
	if r.At.Sub(b.lastQueue) > releaseAfter || best > releaseAbove*b.onAt {
		b.onAt = 0
	}
	if queue > wantedQueue {
		b.lastQueue = r.At
		if b.onAt == 0 && overflows(b.last, r) {
			b.onAt = best
		}
	}
	b.limit = 0
	if b.onAt > 0 {
		b.limit = max(float64(best)*b.gain(queue, round), minWindow/round.Seconds())
	}
	b.last = r
	b.heldUp = false
	return b.limit
}

func overflows(a, b Reading) bool {
	resent := b.Resent - a.Resent
	return resent >= floodSegments && float64(resent) >= floodShare*float64(b.Sent-a.Sent)
}

func rateBetween(a, b Reading) float32 {
	segment := float64(b.Bytes-a.Bytes) / float64(max(b.Sent-a.Sent, 1))
	return float32(segment * float64(b.Arrived-a.Arrived) / b.At.Sub(a.At).Seconds())
}

// noteRate forgets an old rate only for one that the path has set, not the sender.
func (b *Brake) noteRate(rate float32) (best float32) {
	if b.heldUp {
		b.round++
		b.rates[b.round%memory] = 0
	}
	b.rates[b.round%memory] = max(b.rates[b.round%memory], rate)
	return slices.Max(b.rates[:])
}

// gain makes up for half of the queue's error in a round trip.
func (b *Brake) gain(queue, roundTrip time.Duration) float64 {
	if b.heldUp && b.round%probeEvery == 0 {
		return maxGain
	}
	return min(max(1+float64(wantedQueue-queue)/float64(2*roundTrip), minGain), maxGain)
}
