package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

// A state says whether a path is in use, and whether it is trusted. This file has
// the changes that time brings; use, drop and shutDown in selector_paths.go make
// those that events bring. docs/architecture.md draws them all.
type state uint8

const (
	// idle has no path, and WireGuard wants none.
	idle state = iota
	// racing has no path, and tries every candidate.
	racing
	// connected trusts its path. Only here does it move by choice; see upgrade.go.
	connected
	// reoffering trusts its path too, but WireGuard's handshake gets no answer, so
	// a race offers that to the others.
	reoffering
	// suspect still sends on a path that has gone quiet or is distrusted, and races
	// for another. An answer on it ends that; else see health.leaveAt.
	suspect
)

func (s state) String() string {
	return [...]string{"idle", "racing", "connected", "reoffering", "suspect"}[s]
}

// trusted reports whether there is a path in use that nothing speaks against.
func (s state) trusted() bool { return s == connected || s == reoffering }

// wantsRace reports whether other paths should be tried.
func (s state) wantsRace() bool { return s != idle && s != connected }

// setState is the only place where the state changes.
func (s *selector) setState(next state) {
	if next != s.state {
		s.log.Debug("state changed", "from", s.state, "to", next)
	}
	s.state = next
	s.effects.pending = true
	if !next.wantsRace() {
		s.stopRace()
	}
}

// nextTransition returns the change of state that time alone will bring. Events
// bring the rest: a commit leads to connected, a path that breaks to racing, and
// an answer on a suspect path to trustAgain.
func (s *selector) nextTransition() decision {
	switch s.state {
	case idle:
		return decision{action: becomeRacing, at: when.If(s.canRace(), when.AtOnce())}
	case racing:
		return first(s.now,
			s.nextFailover(),
			decision{action: becomeIdle, at: s.canRaceUntil()})
	case connected:
		return first(s.now,
			decision{action: becomeSuspect, at: s.health.suspectAt(s.current, s.now)},
			decision{action: becomeReoffering, at: s.reofferAt()})
	case reoffering:
		return first(s.now,
			decision{action: becomeSuspect, at: s.health.suspectAt(s.current, s.now)},
			decision{action: becomeConnected, at: when.If(!s.mustReoffer(), when.AtOnce())})
	default:
		return s.nextFailover()
	}
}

// trustAgain ends the suspicion of the path in use.
func (s *selector) trustAgain() {
	if s.state != suspect {
		return
	}
	s.callOffSounding(s.current.candidate)
	if s.mustReoffer() {
		s.setState(reoffering)
	} else {
		s.setState(connected)
	}
}

// nextFailover returns the move to a tried path whose probes are answered.
func (s *selector) nextFailover() (next decision) {
	if s.race == nil || !s.handshake.hasKeys(s.health.lastData) {
		return next // without keys, only a response that WireGuard accepts is proof
	}
	for _, p := range s.paths.all {
		if s.view().isTry(p) {
			next = first(s.now, next, decision{action: moveSession, path: p, at: s.health.leaveAt(s.current, p, s.now)})
		}
	}
	return next
}

// canRaceUntil returns when a race becomes pointless. Without probes, only
// WireGuard's own packets can show that a path works.
func (s *selector) canRaceUntil() time.Time {
	if s.session.box != nil && !s.health.lastOut.IsZero() {
		return when.Never()
	}
	return s.health.busyUntil()
}

func (s *selector) canRace() bool { return !when.Come(s.canRaceUntil(), s.now) }

func (s *selector) reofferAt() time.Time { return s.handshake.reofferAt(s.current, s.health.heard) }

func (s *selector) mustReoffer() bool { return when.Come(s.reofferAt(), s.now) }
