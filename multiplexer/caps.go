package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/chain"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// While a chain is in use, its cap is sounded again, ever more rarely.
	firstRecheck = 30 * time.Second
	lastRecheck  = 5 * time.Minute

	// So many TLS handshakes of chains that stall in a row bring the pace of turns.go back.
	stallsToPace = 3
)

// smallCaps are a network's caps that one burst would outrun, so that a flow cannot
// be left on a signal. A sounding finds them, and a chain outlives them. They belong
// to a candidate, since filters exempt some ports and names.
type smallCaps struct {
	byName map[string]smallCap

	stalls  int
	stalled time.Time
}

type smallCap struct {
	chain.Cap
	provenBytes uint32 // what a flow is known to carry, where Bytes is a guess
	confirmed   time.Time
	recheckAt   time.Time
	rechecks    int
}

// of returns c's cap, or the zero value.
func (s *smallCaps) of(c *candidate, now time.Time) smallCap {
	if known := s.byName[c.Name]; when.Within(known.confirmed, memoryLasts, now) {
		return known
	}
	return smallCap{}
}

func (s *smallCaps) has(c *candidate, now time.Time) bool { return s.of(c, now).Packets > 0 }

// learn takes a sounding's result. What is known stays if that is much the same.
func (s *smallCaps) learn(c *candidate, found smallCap, random dice, now time.Time) {
	if known := s.of(c, now); known.covers(found) {
		found = known
		found.rechecks++
	}
	found.confirmed = now
	s.set(c, found)
	s.putOffRecheck(c, random, now)
}

// covers reports whether c is safe under a cap that has just been found, and wastes little of it.
func (c smallCap) covers(found smallCap) bool {
	fits := func(known, found uint32) bool { return known <= found && found <= known+known/4 }
	return fits(c.Packets, found.Packets) && (found.Bytes == chain.Unlimited || fits(c.Bytes, found.Bytes))
}

func (s *smallCaps) putOffRecheck(c *candidate, random dice, now time.Time) {
	if known := s.of(c, now); known.Packets > 0 {
		known.recheckAt = now.Add(random.backoff(firstRecheck, lastRecheck, 2*known.rechecks))
		s.set(c, known)
	}
}

// distrust gives up the guess that only packets count.
func (s *smallCaps) distrust(c *candidate, now time.Time) {
	if known := s.of(c, now); known.Packets > 0 {
		known.Bytes = known.provenBytes
		s.set(c, known)
	}
}

func (s *smallCaps) set(c *candidate, known smallCap) {
	if s.byName == nil {
		s.byName = map[string]smallCap{}
	}
	s.byName[c.Name] = known
}

func (s *smallCaps) forget(c *candidate) { delete(s.byName, c.Name) }

// noteHandshake takes the end of a leg's TLS handshake.
func (s *smallCaps) noteHandshake(stalled bool, now time.Time) {
	if !stalled {
		s.stalls = 0
		return
	}
	s.stalls++
	if s.stalls >= stallsToPace {
		s.stalled = now
	}
}

// mayHurry reports whether legs may begin TLS handshakes as fast as they need.
func (s *smallCaps) mayHurry(now time.Time) bool { return !when.Within(s.stalled, memoryLasts, now) }
