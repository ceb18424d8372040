package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

// A decision is what a rule wants done, and when. The zero value never fires.
// Asking for one changes nothing; selector.perform carries it out.
type decision struct {
	action    action
	at        time.Time
	path      *path
	candidate *candidate
}

type action uint8

const (
	becomeIdle action = iota + 1
	becomeRacing
	becomeConnected
	becomeReoffering
	becomeSuspect

	useMember   // of a bond
	moveSession // because the path in use has failed
	dropPath
	sendProbe
	forgetInitiation
	askForChunk

	startRace
	stopRace
	takeTurn
	endRound
	nextRound
	lendData
	recallData

	tryToEscape
	tryToReturn
	tryToExplain
	tryToRenew
	passRenewal
	startTests
	sendTestJoin
	sendFillers
	judgeTrial
	failTrial
	endReview
	sampleBlindly

	renewBeforeCap
	tryToRescue
	startSounding
	sendSounding
	judgeSounding

	sendSizeProbe
	loseSizeProbe

	dialMember
	admitMember
	refuseMember
	loseMember
)

// first returns the first of the decisions that is due, or else the earliest.
func first(now time.Time, decisions ...decision) (next decision) {
	for _, d := range decisions {
		if when.Come(d.at, now) {
			return d
		}
		if !d.at.IsZero() && (next.at.IsZero() || d.at.Before(next.at)) {
			next = d
		}
	}
	return next
}

// A view is what a part may know of the selector. It changes none of it.
type view struct {
	now        time.Time
	state      state
	current    *path
	paths      []*path
	candidates []*candidate
}

// isTry reports whether p is open, but carries none of the tunnel.
func (v view) isTry(p *path) bool { return p != v.current && !p.isMember() }
