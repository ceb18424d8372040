package poll

import (
	"math/rand/v2"
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	minRoom   = 4 << 10
	firstRoom = 64 << 10
	// slack is how much longer than twice the best round trip a full body may take.
	// With less, a busy proxy would pass for a slow link, and get ever smaller bodies.
	slack = 150 * time.Millisecond

	minHold = time.Second
	// loneHold is for a client that has no second connection yet.
	loneHold = 50 * time.Millisecond
)

// A pace says how large, how frequent and how long a client's requests are. A
// proxy may hold a body whole, so a large one is fast only on a fast path.
type pace struct {
	roundTrip, best time.Duration // without the time for which the relay held a request
	lastRequest     time.Time
	behind          bool // packets were waiting at the relay when the last request came

	up, down int // the room in a body
	maxUp    int // what a proxy allows
	maxHold  time.Duration
}

func newPace(roundTrip time.Duration) pace {
	return pace{roundTrip: roundTrip, best: roundTrip, up: firstRoom, down: firstRoom, maxUp: MaxRoom, maxHold: MaxHold}
}

// nextAt spreads the requests of so many connections over a round trip. In a
// burst they would all be away at once, and packets would wait for their return.
func (p *pace) nextAt(connections int) time.Time {
	return when.NotBefore(p.lastRequest, p.roundTrip/time.Duration(connections))
}

// hold varies, so that an idle session has no beat.
func (p *pace) hold() time.Duration { return p.maxHold - rand.N(p.maxHold/2) }

func (p *pace) noteAnswer(took time.Duration, sent int, a answer) {
	took = max(took-a.held, 0)
	p.best = min(p.best, took)
	p.roundTrip += (took - p.roundTrip) / 8
	p.behind = a.size > 0 && a.held == 0
	lateness := float64(took) / float64(2*p.best+slack)
	p.up = min(resize(p.up, sent, lateness), p.maxUp)
	p.down = resize(p.down, a.size, lateness)
}

// resize returns the next room. It stays well ahead of what is used while bodies
// are in time, since a burst that does not fit is soon dropped.
func resize(room, used int, lateness float64) int {
	switch {
	case lateness <= 1:
		return min(max(room, 4*used), MaxRoom)
	case used < max(minRoom, room/8):
		return room // its size was not the cause
	}
	return max(room*3/4, minRoom)
}

// noteTooLarge takes the size of a body that a proxy has refused.
func (p *pace) noteTooLarge(sent int) {
	p.maxUp = max(min(p.maxUp, sent/2), minRoom)
	p.up = min(p.up, p.maxUp)
}

// noteCutOff takes a request that failed. If that was during its hold, a proxy
// may have lost patience.
func (p *pace) noteCutOff(after, hold time.Duration) {
	if after >= minHold && after < hold+p.roundTrip {
		p.maxHold = min(p.maxHold, after*2/3)
	}
}
