package multiplexer

import (
	"crypto/rand"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/session/bond"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/when"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// A selector chooses the path. It opens nothing, waits for nothing and reads no
// clock: the Multiplexer sets now, reports an event, calls step, and then carries
// out the effects. Its only act is to hand packets to open paths, whose Send
// never blocks.
//
// Each part owns its fields, knows nothing of the selector, and answers with a
// decision. What the selector then does is in the files named selector_*.go.
// Start with state.go.
type selector struct {
	log     *slog.Logger
	dice    dice
	stagger time.Duration
	pathMTU int

	now     time.Time
	state   state
	current *path // nil while idle or racing

	session    session
	candidates candidateSet
	paths      pathSet
	race       *race // nil unless the state wants one
	handshake  handshake
	health     health
	upgrade    upgrade
	sounding   sounding
	bonding    bonding
	networks   networks
	allowance  allowance
	transfers  []*transfer // the first is under way

	effects           effects
	commits, oversize uint64
	reason            string // for the last commit
}

// newSelector returns an idle one. A bond hands what it receives to deliver.
func newSelector(o Options, deliver func([][]byte)) selector {
	random := dice{control.NewRandom()}
	s := selector{
		log:       o.Logger,
		dice:      random,
		stagger:   o.Stagger,
		pathMTU:   o.PathMTU,
		session:   session{box: control.ClientBox(o.Secret), clientKey: o.ClientKey, mode: modesOnWire[o.Mode], lastSeq: new(atomic.Uint64)},
		handshake: handshake{clientMAC: wire.NewMAC1(o.ClientKey)},
		upgrade:   upgrade{dice: random, metered: o.Metered},
	}
	rand.Read(s.session.id[:])
	if o.Mode != Single {
		s.bonding.bond = bond.New(s.session.mode, deliver)
	}
	if o.ServerKey != (transport.Key{}) {
		s.handshake.serverMAC = new(wire.NewMAC1(o.ServerKey))
	}
	return s
}

// step does whatever is due, and returns when something next will be.
func (s *selector) step() (wake time.Time) {
	for {
		s.setHandicaps()
		d := s.nextDecision()
		if !when.Come(d.at, s.now) {
			return d.at
		}
		s.perform(d)
	}
}

// nextDecision asks every rule. Of those that are due, the first goes first.
func (s *selector) nextDecision() decision {
	v := s.view()
	return first(s.now,
		s.paths.nextExpiry(s.now),
		s.handshake.nextExpiry(),
		s.bonding.nextSwitch(v),
		s.nextTransition(),
		s.nextInRace(),
		s.nextInSounding(),
		s.nextRenewal(),
		s.nextRescue(),
		s.upgrade.next(v, s.health.lastActive()),
		s.bonding.next(v, s.health.isBusy(s.now)),
		s.nextChunk(),
		s.nextInTests(),
		s.nextProbe(),
		s.nextSizeProbe(),
		s.nextBlindSample())
}

func (s *selector) view() view {
	return view{now: s.now, state: s.state, current: s.current, paths: s.paths.all, candidates: s.candidates.all}
}

// networkChanged checks the path now, and cuts any backoff short.
func (s *selector) networkChanged() {
	s.health.networkChanged = s.now
	s.paths.markStale(s.now)
	s.candidates.forgetWaits()
	if p := s.sounding.path; p != nil && !when.Within(p.created, time.Second, s.now) {
		s.stopSounding()
	}
	for _, p := range slices.Clone(s.paths.all) {
		if p.control && !s.view().isTry(p) {
			s.sendJoin(p, anySize)
		}
	}
	s.resetBackoff()
}
