package multiplexer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

// fairTry is how long a race runs before silence is worth reporting.
const fairTry = 3 * time.Second

// nextInRace starts, continues or ends the race that the state wants.
func (s *selector) nextInRace() decision {
	if s.race == nil {
		return decision{action: startRace, at: when.If(s.state.wantsRace() && s.canRace(), when.AtOnce())}
	}
	v := s.view()
	return first(s.now,
		decision{action: stopRace, at: s.canRaceUntil()},
		s.race.nextTurn(v, s.failing(), s.health.networkChanged),
		s.race.nextLoan(v, s.health.heldUntil()),
		s.race.nextRest())
}

func (s *selector) startRace() {
	s.race = &race{
		dice: s.dice, stagger: s.stagger, began: s.now, isFirst: s.commits == 0,
		order: s.raceOrder(), favoured: s.favourite(),
	}
	if i := slices.Index(s.race.order, s.race.favoured); i > 0 {
		s.race.order = slices.Insert(slices.Delete(s.race.order, i, i+1), 0, s.race.favoured)
	}
	s.effects.pending = true
	s.startRound()
	if n := s.candidates.instantFailures; n > 1 {
		s.race.wait(s.dice.backoff(firstRest, maxRest, n-2), s.now)
	}
}

// failing returns the path that a race is to replace, or nil.
func (s *selector) failing() *path { return cmp.Or(s.current, s.candidates.broken) }

func (s *selector) raceOrder() []*candidate {
	return s.candidates.raceOrder(s.failing(), s.networks.present(), s.now)
}

// stopRace drops the tries, unless a bond has a use for them.
func (s *selector) stopRace() {
	s.race = nil
	s.effects.pending = true
	if !s.bonding.enabled() || s.current == nil {
		s.dropAll(func(p *path) bool { return p != s.current && !p.draining && !s.upgrade.isTrying(p) })
	}
}

func (s *selector) startRound() {
	for _, c := range s.race.order {
		s.refresh(c)
	}
	s.race.startRound()
}

func (s *selector) nextRound() {
	s.race.round++
	s.reportFailures()
	s.startRound()
}

func (s *selector) resetBackoff() {
	if s.race == nil {
		return
	}
	s.race.round = 0
	if s.race.isResting() {
		s.startRound()
	}
}

func (s *selector) takeTurn() {
	t := s.race.takeTurn(s.now)
	chained := s.wantsChain(t)
	p := s.paths.reusableTry(t.candidate, t.endpoint, chained, s.view())
	if p == nil {
		p = s.newPath(t.candidate, t.endpoint)
		p.isPrompt = s.race.round == 0
		if chained {
			s.chainIfCapped(p)
		}
	}
	p.awaitsData = true
	p.draining = false
	if p.link != nil {
		p.expires = s.now.Add(linger)
		s.sendOpening(p)
	}
}

// sendOpening sends what makes a server answer, short of data.
func (s *selector) sendOpening(p *path) {
	h := &s.handshake
	switch {
	case p.control:
		s.sendJoin(p, anySize)
	case h.initiation != nil && !h.wasSentOn(p):
		h.noteSentOn(p)
		s.send(p, h.initiation)
	}
}

// lendData starts a loan to p.
func (s *selector) lendData(p *path) {
	s.race.loan = loan{path: p, since: s.now}
	p.awaitsData = false
	p.carried = true
	p.expires = s.now.Add(linger)
	s.send(p, s.health.held)
}

// reportFailures says why no candidate works, once all have had a fair try.
func (s *selector) reportFailures() {
	var reasons []string
	for _, c := range s.candidates.all {
		switch {
		case c.err != nil:
			reasons = append(reasons, c.Name+": "+withoutPorts(c.err))
		case when.Within(s.race.began, fairTry, s.now):
			return
		default:
			reasons = append(reasons, c.Name+": no answer")
		}
	}
	if s.bonding.enabled() {
		reasons = append(reasons, "this mode works only with a wgmux relay that has the same secret")
	}
	if text := strings.Join(reasons, "; "); text != s.race.reported {
		s.race.reported = text
		s.log.Warn("no candidate works; still trying", "reasons", text)
	}
}
