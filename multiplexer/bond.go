package multiplexer

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/bond"
	"github.com/wgmux/wgmux/internal/session/control"
)

// A Mode is how many paths carry the tunnel at once, and how. All but Single
// need [Options.Secret], and candidates that lead to one wgmux relay. They use
// every candidate of the best [transport.Candidate.Priority] that works, up to
// 12, but only one of those that are pinned to the same device.
type Mode uint8

// The modes.
const (
	// Single uses one path at a time.
	Single Mode = iota
	// Duplicate sends every packet on every path, so that none is lost with one.
	Duplicate
	// Aggregate spreads packets over the paths, so that their rates add up.
	Aggregate
)

var modesOnWire = [...]control.Mode{Single: control.Single, Duplicate: control.Duplicate, Aggregate: control.Aggregate}

const (
	// A candidate that is missing from the bond is tried again and again.
	firstRecruit = time.Second
	lastRecruit  = 24 * time.Second // 30 s with jitter
	recruitJoins = 4
	// settling is how long a better path must hold before a worse one is let go.
	settling = 2 * time.Second
)

// bonding is the machine's state in the modes with several paths. The current
// path is then one member among others, and the one that carries handshakes.
type bonding struct {
	*bond.Bond // nil in Single mode

	changedAt   uint64 // the last join that named other members
	lastRecruit time.Time
}

func (m *machine) checkBondable(candidates []*candidate) error {
	if m.bond.Bond == nil {
		return nil
	}
	if m.box == nil {
		return errors.New("multiplexer: using several paths at once needs a wgmux relay and its secret")
	}
	for _, c := range candidates {
		if c.NoControl {
			return fmt.Errorf("multiplexer: using several paths at once needs a wgmux relay, and candidate %q does not lead to one", c.Name)
		}
	}
	return nil
}

// excludes reports whether a path of c leaves no room for one of other. Two on
// one link would add nothing, and take two shares of it.
func (c *candidate) excludes(other *candidate) bool {
	return c == other || c.Device != "" && c.Device == other.Device && c.Priority <= other.Priority
}

func (p *path) enlisted() bool { return p.member.Load() != nil }

func (p *path) stalled() bool {
	member := p.member.Load()
	return member != nil && member.Status().Stalled
}

func (p *path) sound() bool { return p.enlisted() && p.misses < lostToDoubt && !p.stalled() }

// enlist adds p to the bond, or starts it afresh after its challenge has changed.
func (m *machine) enlist(p *path) {
	if old := p.member.Swap(nil); old != nil {
		old.Remove()
	} else {
		p.committed, p.expires, p.candidate.silent = m.now, time.Time{}, false
		m.log.Info("path joined", "candidate", p.candidate.Name)
	}
	p.member.Store(m.bond.Add(bond.Link{
		Send: p.link.Send, Box: m.box,
		Header: control.Message{Session: m.join.Session, Path: p.id, Challenge: p.challenge},
	}))
	p.downlink = false
	m.membersChanged()
}

func (m *machine) discharge(p *path) {
	p.member.Swap(nil).Remove()
	p.candidate.recruits = 0
	p.candidate.recruitAt = m.now.Add(m.backoff(firstRecruit, lastRecruit, p.candidate.setbacks))
	m.log.Info("path left", "candidate", p.candidate.Name)
	m.membersChanged()
}

// membersChanged has the current path repeat its join until the relay knows.
func (m *machine) membersChanged() {
	if m.bond.changedAt = m.join.Seq; m.current != nil {
		m.current.downlink = false
	}
}

// members lists the bond for the relay, the current path first.
func (m *machine) members() (ids []uint32) {
	if m.current != nil && m.current.enlisted() {
		ids = append(ids, m.current.id)
	}
	for _, p := range m.paths {
		if p != m.current && p.enlisted() {
			ids = append(ids, p.id)
		}
	}
	return ids[:min(len(ids), control.MaxMembers)]
}

// succeed replaces a failing current path with another member, without a race.
func (m *machine) succeed() {
	old := m.current
	if m.bond.Bond == nil || old != nil && !m.doubt && (!m.lostProbes(old, lostToDoubt) || !old.stalled()) {
		return
	}
	if i := slices.IndexFunc(m.paths, func(p *path) bool { return p != old && p.misses == 0 && p.sound() }); i >= 0 {
		m.doubt = false // it is buried only if it leaves
		m.commit(m.paths[i])
	}
}

// keepBond makes the members those that work, of the best priority.
func (m *machine) keepBond() {
	if m.bond.Bond == nil || m.current == nil || m.race != nil || m.doubt {
		return
	}
	tier := m.current.candidate.Priority
	for _, p := range m.paths {
		if p.sound() {
			tier = min(tier, p.candidate.Priority)
		}
	}
	for _, p := range slices.Clone(m.paths) {
		switch {
		case p.dropped || m.current == nil: // a send has failed
		case !p.enlisted():
			m.vet(p, tier)
		case p != m.current && m.gone(p):
			m.bury(p)
			m.drop(p)
		case p != m.current && (m.current.candidate.excludes(p.candidate) || !slices.Contains(m.members(), p.id)):
			m.drop(p) // the winner of a race was not vetted
		case p.candidate.Priority == tier && p.sound():
			m.retireBehind(p)
		}
	}
	m.recruit(tier)
}

// gone reports whether a member is dead. One that is only overloaded loses
// probes too, but still brings reports.
func (m *machine) gone(p *path) bool {
	if !m.lostProbes(p, lostToLeave) || !m.after(p.unacked[0], grace) {
		return false
	}
	status := p.member.Load().Status()
	return status.Stalled || status.Silence > grace
}

// retireBehind lets go of the members of a worse priority than p's, once p has settled.
func (m *machine) retireBehind(p *path) {
	worse := func(other *path) bool { return other.candidate.Priority > p.candidate.Priority }
	if slices.ContainsFunc(m.paths, worse) && m.after(p.committed, settling) {
		if worse(m.current) {
			m.commit(p)
		}
		m.dropPaths(worse)
	}
}

// vet enlists a tried path once it has answered, or gives up on it.
func (m *machine) vet(p *path, tier int) {
	taken := slices.ContainsFunc(m.paths, func(other *path) bool { return other.enlisted() && other.candidate.excludes(p.candidate) })
	switch {
	case taken || p.candidate.Priority > tier || len(m.members()) == control.MaxMembers:
		m.drop(p)
	case p.link == nil:
	case p.acks > 0 && p.misses == 0:
		m.enlist(p)
		m.sendJoin(p, 0)
	case m.lostProbes(p, recruitJoins):
		p.candidate.silent = true
		m.drop(p)
	case p.misses < recruitJoins && m.after(p.lastJoin, time.Duration(float64(p.timeout())*p.stretch)):
		m.sendJoin(p, 0)
		m.due(m.now.Add(p.timeout()))
	}
}

// recruit tries the candidates that belong in the bond and have no path.
func (m *machine) recruit(tier int) {
	for _, c := range m.candidates {
		open := slices.ContainsFunc(m.paths, func(p *path) bool { return p.candidate.excludes(c) })
		if open || c.Priority > tier || len(m.paths) >= control.MaxMembers || !m.busy() {
			continue
		}
		if !m.due(latest(c.recruitAt, m.bond.lastRecruit.Add(m.stagger))) {
			continue
		}
		if m.refresh(c); len(c.endpoints) > 0 {
			m.newPath(c, c.endpoints[c.recruits%len(c.endpoints)])
		}
		c.recruitAt = m.now.Add(m.backoff(firstRecruit, lastRecruit, c.recruits+c.setbacks))
		c.recruits++
		m.bond.lastRecruit = m.now.Add(m.jitter(m.stagger) - m.stagger)
	}
}
