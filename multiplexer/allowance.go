package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// Tests are paid for by this share of the tunnel's bytes, and a first credit.
	testShare   = 0.015
	firstCredit = 1e6
	maxCredit   = 16e6 // a comparison at maxTestRate
	// A comparison that is cheap, or has strong cause, may run into debt.
	cheapReview = 250e3
	maxDebt     = 1.5e6

	// Of moves away from a bad path, two may come in this time. It grows with each.
	firstCalm = time.Minute
	lastCalm  = 20 * time.Minute
)

// An allowance bounds what choosing by quality costs, in bytes and in moves.
type allowance struct {
	spent   float64 // less what was earned; the credit is firstCredit less this
	saving  bool    // for a comparison, which goes before the return to a path once found bad
	escapes int
	escaped [2]time.Time // the newest first
}

func (a *allowance) credit() float64 { return firstCredit - a.spent }

func (a *allowance) earn(tunnelBytes float64) {
	a.spent = max(a.spent-testShare*tunnelBytes, firstCredit-maxCredit)
}

func (a *allowance) spend(bytes float64) { a.spent += bytes }

func (a *allowance) mayBorrow() bool { return a.credit() > -maxDebt }

// affords reports whether a comparison may start.
func (a *allowance) affords(cost float64, strongCause bool) bool {
	if strongCause || cost <= cheapReview {
		return a.mayBorrow()
	}
	return a.credit() >= cost
}

func (a *allowance) mayEscape(now time.Time) bool {
	calm := firstCalm
	for i := 2; i < a.escapes && calm < lastCalm; i++ {
		calm += calm / 2
	}
	return !when.Within(a.escaped[1], min(calm, lastCalm), now)
}

func (a *allowance) noteEscape(now time.Time) {
	if !when.Within(a.escaped[0], lastCalm, now) {
		a.escapes = 0
	}
	a.escapes++
	a.escaped = [2]time.Time{now, a.escaped[0]}
}
