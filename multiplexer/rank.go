package multiplexer

import (
	"fmt"
	"math"
	"time"

	"github.com/wgmux/wgmux/internal/session/probe"
)

// A path must be clearly better to be moved to, and a preferred one only about as
// good. Between the two the tunnel stays where it is.
const (
	fasterBy = 1.2
	// Paths that lose less than this are healthy.
	healthyLoss = 0.05
	// returnMargin is how much more a preferred path may lose than the one in use.
	returnMargin = 0.10
	// A round trip is clearly longer if it is double another, and this much more.
	laggingBy = 50 * time.Millisecond
	// lagTolerance is the share of a test's length that jitter explains.
	lagTolerance = 0.1
)

// A contender is a path with its quality under a test's load.
type contender struct {
	name string
	probe.Quality
	isStream bool // so it turns loss into delay
}

// A contest is between the path in use and one that might replace it.
type contest struct {
	current, other contender
	// preferred is set if other comes first in the user's order, and current has
	// given no cause for complaint.
	preferred bool
	// complaint is against current, or else why other was once left.
	complaint complaint
	// sameLoad is unset while current's quality is that under its own traffic.
	sameLoad bool
}

type verdict uint8

const (
	stay   verdict = iota
	unsure         // a longer test may tell
	move
)

// rank says whether to move, and why. It is the whole policy: it reads nothing
// but its argument, and changes nothing.
func rank(c contest) (v verdict, reason string) {
	if c.preferred {
		return rankPreferred(c)
	}
	a := c.other
	b := c.current
	if c.otherLosesMore() {
		return stay, ""
	}
	const faster = "under the same load %s carried %s %s, and %s %s"
	// A test's load comes down on request, so losses on the way up blur that rate too.
	down := compareRate(a.Down, b.Down, c.complaint.down, rateError(a.Down, b.Down, a.Up, b.Up))
	up := compareRate(a.Up, b.Up, c.complaint.up, rateError(a.Up, b.Up))
	switch {
	case down != stay:
		return down, fmt.Sprintf(faster, b.name, rate(b.Down), "down", a.name, rate(a.Down))
	case up != stay:
		return up, fmt.Sprintf(faster, b.name, rate(b.Up), "up", a.name, rate(a.Up))
	case lags(b, a):
		return move, fmt.Sprintf("a round trip took %v on %s, and %v on %s", round(b.delay()), b.name, round(a.High), a.name)
	case hidesLoss(a, b):
		return stay, ""
	}
	return compareLoss(a.worst(), b.worst()),
		fmt.Sprintf("%s lost %.0f%% of packets, and %s %.0f%%", b.name, 100*shortfall(b.worst()), a.name, 100*shortfall(a.worst()))
}

func rankPreferred(c contest) (verdict, string) {
	a := c.other
	b := c.current
	allowed := min(b.worst().Loss()+returnMargin, 0.5)
	if once := c.complaint; once.loss > 0 && !once.isHeld() {
		allowed = min(allowed, once.loss/2)
	}
	if shortfall(a.worst()) > allowed || lags(a, b) {
		return stay, ""
	}
	return move, a.name + " is preferred, and works"
}

// otherLosesMore reports whether other loses clearly more than current. An overload
// hides a path's own loss, so then each direction counts alone.
func (c contest) otherLosesMore() bool {
	if !c.complaint.isHeld() {
		return isWorse(c.other.worst(), c.current.worst())
	}
	worseUp := (c.sameLoad || c.complaint.up == 0) && isWorse(c.other.Up, c.current.Up)
	worseDown := (c.sameLoad || c.complaint.down == 0) && isWorse(c.other.Down, c.current.Down)
	return worseUp || worseDown
}

// worst returns the direction that falls shorter.
func (c contender) worst() probe.Flow {
	if shortfall(c.Up) > shortfall(c.Down) {
		return c.Up
	}
	return c.Down
}

// shortfall returns the share of the load that was lost, or was left in a queue.
func shortfall(f probe.Flow) float64 { return 1 - (1-f.Loss())*(1-max(f.Lag-lagTolerance, 0)) }

// rateError returns the share by which chance losses in these flows may have changed a ratio of rates.
func rateError(flows ...probe.Flow) (share float64) {
	for _, f := range flows {
		share = math.Hypot(share, f.LossError()/max(1-f.Loss(), 0.1))
	}
	return share
}

// compareRate says move if a beats b, beyond chance, and also carries more than b
// was held at before the test.
func compareRate(a, b probe.Flow, heldAt, standardError float64) verdict {
	switch {
	case heldAt == 0 || a.Rate <= max(fasterBy*b.Rate, heldAt):
		return stay
	case a.Rate < b.Rate*(1+3*standardError):
		return unsure
	}
	return move
}

// compareLoss says move if a loses at most half of what b does, beyond chance.
func compareLoss(a, b probe.Flow) verdict {
	excess := shortfall(b) - max(shortfall(a), healthyLoss)
	switch {
	case shortfall(a) > shortfall(b)/2 || excess < healthyLoss/2:
		return stay
	case excess < 3*(a.LossError()+b.LossError()):
		return unsure
	}
	return move
}

func isWorse(a, b probe.Flow) bool {
	return shortfall(a)-shortfall(b) > healthyLoss+2*(a.LossError()+b.LossError())
}

// hidesLoss reports whether a is a stream that seems to be repairing losses.
func hidesLoss(a, b contender) bool {
	return a.isStream && b.High > 0 && a.High > b.High+b.Low/2+probe.MinPace
}

// lags reports whether a's round trip is clearly the longer.
func lags(a, b contender) bool { return b.High > 0 && a.delay() > 2*b.High+laggingBy }

// delay leaves a passing queue out, but not the waits of a stream for its repairs.
func (c contender) delay() time.Duration {
	if c.isStream {
		return c.High
	}
	return c.Low
}

func rate(f probe.Flow) string { return fmt.Sprintf("%.2f Mbit/s", f.Rate*8/1e6) }

func round(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
