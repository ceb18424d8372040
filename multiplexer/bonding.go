package multiplexer

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/bond"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// A candidate that is missing from the bond is tried again and again.
	firstBondTry = time.Second
	lastBondTry  = 24 * time.Second // 30 s with jitter
	joinsPerTry  = 4
	// settling is how long a better path must hold before a worse one is let go.
	settling = 2 * time.Second
)

// bonding decides who is in the bond, in the modes with several paths: those that
// work, of the best tier. The path in use is then one member among others,
// and the one that carries handshakes.
type bonding struct {
	bond *bond.Bond // nil in Single mode

	changedAt uint64    // the last join that named other members
	dialAt    time.Time // keeps the dials apart
}

func (b *bonding) enabled() bool { return b.bond != nil }

// isKnownAt reports whether the join with this number named today's members.
func (b *bonding) isKnownAt(seq uint64) bool { return seq > b.changedAt }

// nextSwitch replaces a failing path in use with another member, without a race.
func (b *bonding) nextSwitch(v view) decision {
	at := when.AtOnce()
	if v.state.trusted() {
		at = when.If(v.current.isStalledMember(), v.current.probes.LostAt(lostToSuspect))
	}
	if at.IsZero() {
		return decision{}
	}
	for _, p := range v.paths {
		if p != v.current && p.probes.Misses() == 0 && p.isSoundMember() {
			return decision{action: useMember, path: p, at: at}
		}
	}
	return decision{}
}

// next returns the next change to the members.
func (b *bonding) next(v view, busy bool) (next decision) {
	if !b.enabled() || v.state != connected {
		return next
	}
	tier := v.current.candidate.tier()
	for _, p := range v.paths {
		if p.isSoundMember() {
			tier = min(tier, p.candidate.tier())
		}
	}
	for _, p := range v.paths {
		if p.isMember() {
			next = first(v.now, next, checkMember(p, v), retireWorse(p, tier, v))
		} else {
			next = first(v.now, next, checkJoining(p, tier, v))
		}
	}
	if busy {
		next = first(v.now, next, b.dialMissing(tier, v))
	}
	return next
}

// checkMember lets a member go that is dead, or that a race's winner left no room for.
func checkMember(p *path, v view) decision {
	if p == v.current {
		return decision{}
	}
	crowdedOut := v.current.candidate.excludes(p.candidate) || placeOf(p, v) >= control.MaxMembers
	return first(v.now,
		decision{action: loseMember, path: p, at: deadAt(p)},
		decision{action: dropPath, path: p, at: when.If(crowdedOut, when.AtOnce())})
}

// deadAt spares a member that is only overloaded: it loses probes too, but still brings reports.
func deadAt(p *path) time.Time {
	at := when.All(p.probes.LostAt(lostToLeave), p.probes.UnansweredFor(grace))
	if at.IsZero() {
		return at
	}
	status := p.member.Load().Status()
	return when.If(status.Stalled || status.Silence > grace, at)
}

// retireWorse lets go of the paths of a worse tier than p's, once p has settled.
func retireWorse(p *path, tier int, v view) decision {
	isWorse := func(other *path) bool { return other.candidate.tier() > tier }
	worse := slices.IndexFunc(v.paths, isWorse)
	switch {
	case worse < 0 || p.candidate.tier() != tier || !p.isSoundMember():
		return decision{}
	case isWorse(v.current):
		return decision{action: useMember, path: p, at: p.committed.Add(settling)}
	default:
		return decision{action: dropPath, path: v.paths[worse], at: p.committed.Add(settling)}
	}
}

// checkJoining admits a tried path once it has answered, or gives up on it.
func checkJoining(p *path, tier int, v view) decision {
	log := &p.probes
	taken := slices.ContainsFunc(v.paths, func(other *path) bool { return other.isMember() && other.candidate.excludes(p.candidate) })
	switch {
	case taken || p.candidate.tier() > tier || len(memberIDs(v)) == control.MaxMembers:
		return decision{action: dropPath, path: p, at: when.AtOnce()}
	case p.link == nil:
		return decision{}
	case log.Acks() > 0 && log.Misses() == 0:
		return decision{action: admitMember, path: p, at: when.AtOnce()}
	case log.Misses() >= joinsPerTry:
		return decision{action: refuseMember, path: p, at: log.LostAt(joinsPerTry)}
	default:
		return decision{action: sendProbe, path: p, at: log.AfterJoin(log.Timeout())}
	}
}

// dialMissing tries the candidates that belong in the bond and have no path.
func (b *bonding) dialMissing(tier int, v view) (next decision) {
	if len(v.paths) >= control.MaxMembers {
		return next
	}
	for _, c := range v.candidates {
		open := slices.ContainsFunc(v.paths, func(p *path) bool { return p.candidate.excludes(c) })
		if !open && c.tier() <= tier {
			at := when.NotBefore(when.Latest(c.bondAt, b.dialAt), 0)
			next = first(v.now, next, decision{action: dialMember, candidate: c, at: at})
		}
	}
	return next
}

// excludes reports whether a path of c leaves no room for one of other. Two on
// one link would add nothing, and take two shares of it.
func (c *candidate) excludes(other *candidate) bool {
	sameLink := c.Device != "" && c.Device == other.Device
	return c == other || (sameLink && c.tier() <= other.tier())
}

// memberIDs lists the bond for the relay, the path in use first.
func memberIDs(v view) (ids []uint32) {
	if v.current != nil && v.current.isMember() {
		ids = append(ids, v.current.id)
	}
	for _, p := range v.paths {
		if p != v.current && p.isMember() {
			ids = append(ids, p.id)
		}
	}
	return ids[:min(len(ids), control.MaxMembers)]
}

// placeOf returns how many members memberIDs would list ahead of p.
func placeOf(p *path, v view) int {
	place := 1
	for _, other := range v.paths[:slices.Index(v.paths, p)] {
		if other != v.current && other.isMember() {
			place++
		}
	}
	return place
}
