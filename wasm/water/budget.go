package water

import "time"

// What an instance may put out, in each direction. A write counts with
// headers, so that small ones are not free.
const (
	headerSize = 48
	multiple   = 4
	// A module may acknowledge what it receives. Since this is a fraction, two
	// modules cannot keep each other talking.
	replyShare = 8
	maxSaved   = 2 * multiple * window // so that no flood can be saved up

	allowance     = 16 << 10 // for handshakes and decoys
	allowanceRate = 2 << 10  // a second
)

// How long an instance may run, in nanoseconds. The sandbox limits each stretch
// of work; these limit their sum.
const (
	// WATER's plain.wasm takes 0.4 million fuel for an input of any size.
	timePerInput = 2_000_000
	timePerByte  = 2_000
	idleShare    = 10 // of the time that passes, whatever the traffic
	maxTime      = int64(250 * time.Millisecond)
	priceTimer   = 100_000
	minTimer     = time.Millisecond
)

// A budget is earned by a connection's traffic, and slowly by waiting. Only an
// instance that overdraws the first kind causes a clock read.
type budget struct {
	earned, maxEarned int64

	maxSpare int64
	interval time.Duration // in which spare grows by one
	rested   time.Time     // when spare is full again
}

func trafficBudget() budget {
	return budget{maxEarned: maxSaved, maxSpare: allowance, interval: time.Second / allowanceRate}
}

func timeBudget() budget {
	return budget{maxEarned: maxTime, maxSpare: maxTime, interval: idleShare}
}

func (b *budget) earn(n int64) { b.earned = min(b.earned+n, b.maxEarned) }

// spend returns how long it takes until n is paid for, or 0 if it is.
func (b *budget) spend(n int64) (overdrawn time.Duration) {
	if n <= b.earned {
		b.earned -= n
		return 0
	}
	now := time.Now()
	if b.rested.Before(now) {
		b.rested = now
	}
	b.rested = b.rested.Add(time.Duration(n-b.earned) * b.interval)
	b.earned = 0
	return max(b.rested.Sub(now)-time.Duration(b.maxSpare)*b.interval, 0)
}
