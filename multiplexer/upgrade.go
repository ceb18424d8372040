package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// Known filters cut a flow after some 25 packets or 20 KB. An upgrade's test
	// carries 64 packets and about 50 KB each way.
	upgradeAcks  = 64
	upgradeJoins = 96
	upgradeStall = 2 * time.Second

	firstUpgrade = 5 * time.Second
	lastUpgrade  = 5 * time.Minute
)

// An upgrade tests a path of a preferred candidate while the one in use carries
// the data. It is the only way back, so nothing flaps.
type upgrade struct {
	dice dice
	path *path // nil between tests
}

func (u *upgrade) scheduleAll(candidates []*candidate, now time.Time) {
	for _, c := range candidates {
		u.schedule(c, now)
	}
}

func (u *upgrade) schedule(c *candidate, now time.Time) {
	c.upgradeAt = now.Add(u.dice.backoff(firstUpgrade, lastUpgrade, 2*c.setbacks))
}

func (u *upgrade) stop() { u.path = nil }

func (u *upgrade) next(v view, lastActive time.Time) decision {
	switch {
	case v.state != connected || !v.current.control || v.current.isMember():
		return decision{}
	case u.path != nil:
		return u.nextInTest(v.now)
	case !when.Within(lastActive, time.Second, v.now):
		return decision{} // an idle tunnel has nothing to gain
	}
	for _, c := range v.candidates {
		if c == v.current.candidate {
			break
		}
		if !c.NoControl && when.Come(c.upgradeAt, v.now) {
			return decision{action: startUpgrade, candidate: c, at: when.AtOnce()}
		}
	}
	return decision{}
}

func (u *upgrade) nextInTest(now time.Time) decision {
	p := u.path
	log := &p.probes
	switch {
	case p.dropped:
		return decision{action: abandonUpgrade, path: p, at: when.AtOnce()}
	case p.link == nil:
		return decision{}
	case log.Acks() >= upgradeAcks:
		return decision{action: finishUpgrade, path: p, at: when.AtOnce()}
	}
	pace := probe.MinPace
	if log.Acks() == 0 {
		pace = 2 * probe.FirstTimeout
	}
	stalledAt := when.Any(log.UnansweredFor(upgradeStall), log.AfterJoin(upgradeStall))
	return first(now,
		decision{action: abandonUpgrade, path: p, at: stalledAt},
		decision{action: probeUpgrade, path: p, at: when.If(log.Joins() < upgradeJoins, log.AfterJoin(pace))})
}
