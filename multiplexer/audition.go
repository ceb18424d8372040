package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

const (
	// Known filters cut a flow after some 25 packets or 20 KB. An audition
	// carries 64 packets and about 50 KB each way.
	auditionAcks  = 64
	auditionJoins = 96
	auditionStall = 2 * time.Second

	firstAudition = 5 * time.Second
	lastAudition  = 5 * time.Minute
)

// An audition tests a path of a preferred candidate while the current one
// carries the data. It is the only way back, so nothing flaps.
type audition struct {
	path     *path
	acks     int
	progress time.Time // when acks last grew
}

func (m *machine) scheduleAuditions() {
	for _, c := range m.candidates {
		m.scheduleAudition(c)
	}
}

func (m *machine) scheduleAudition(c *candidate) {
	c.auditionAt = m.now.Add(m.backoff(firstAudition, lastAudition, 2*c.setbacks))
}

func (m *machine) audit() {
	if m.race != nil || m.current == nil || !m.current.control || m.bond.Bond != nil {
		return
	}
	if m.audition == nil {
		m.startAudition()
		return
	}
	a := m.audition
	p, c := a.path, a.path.candidate
	if p.acks > a.acks || p.link == nil {
		a.acks, a.progress = p.acks, m.now
	}
	switch {
	case p.acks >= auditionAcks && !p.dropped:
		m.promote(p)
	case p.dropped || m.after(a.progress, auditionStall):
		c.setbacks++
		m.scheduleAudition(c)
		m.refresh(c)
		m.audition = nil
		m.dropPaths(func(other *path) bool { return other == p })
	case p.link != nil && p.joins < auditionJoins:
		pace := minPace
		if p.acks == 0 {
			pace = 2 * firstTimeout
		}
		if m.after(p.lastJoin, time.Duration(float64(pace)*p.stretch)) {
			m.sendJoin(p, control.MaxSize/2+m.random.IntN(control.MaxSize/2))
			m.due(m.now.Add(pace))
		}
	}
}

// startAudition waits for traffic: an idle tunnel has nothing to gain.
func (m *machine) startAudition() {
	if !m.within(latest(m.traffic.lastData, m.traffic.heardData), time.Second) {
		return
	}
	for _, c := range m.candidates {
		switch {
		case c == m.current.candidate:
			return
		case c.NoControl || c.auditionAt.After(m.now):
		case len(c.endpoints) == 0:
			m.refresh(c)
			m.scheduleAudition(c)
		default:
			m.audition = &audition{path: m.newPath(c, c.endpoints[c.setbacks%len(c.endpoints)]), progress: m.now}
			return
		}
	}
}

// promote commits to p, but leaves the old path open for what is still on its way.
func (m *machine) promote(p *path) {
	old := m.current
	old.expires = m.now.Add(4 * max(old.timeout(), p.timeout()))
	m.commit(p, old)
}
