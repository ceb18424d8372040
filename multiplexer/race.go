package multiplexer

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/wgmux/wgmux/firewall"
)

const (
	// A server answers only the first copy of an initiation. So on a retry the
	// leader gets this long alone, lest a faster path swallow it again.
	headStart = time.Second
	// strikeHold is how much longer a candidate waits for better ones, for
	// each path of its own that died young.
	strikeHold = time.Second
	maxHold    = 4 * strikeHold
	// reuse is how long a try keeps its source port; WireGuard retries after 5 s.
	reuse = 4 * time.Second

	// The pause between rounds.
	firstRest   = 200 * time.Millisecond
	maxRest     = 4 * time.Second
	maxIdleRest = time.Minute // while WireGuard has nothing to send
)

// A race gives each endpoint of each candidate a turn, in rounds, until a path
// answers. On its turn a path is opened and greeted; see also carrier.go.
type race struct {
	began time.Time
	order []*candidate
	round int

	queue    []turn
	lastTurn time.Time
	gap      time.Duration // from lastTurn to the next
	served   bool          // every turn has come since the last initiation
	leader   bool          // the next turn gets a head start
	restEnds time.Time     // zero during a round

	carrier      *path
	carrierSince time.Time

	reported string
}

type turn struct {
	candidate *candidate
	endpoint  firewall.Endpoint
}

// run starts, continues or ends the race.
func (m *machine) run() {
	needed := m.current == nil || m.doubt || m.stalled()
	// Without probes, only WireGuard's own packets can show that a path works.
	able := m.busy() || m.box != nil && !m.traffic.lastOut.IsZero()
	if !needed || !able {
		if m.race != nil {
			m.stopRace()
		}
		return
	}
	if m.race == nil {
		m.startRace()
	}
	r := m.race
	if m.after(r.restEnds, 0) {
		r.round++
		m.report()
		m.startRound()
	}
	for len(r.queue) > 0 && m.due(r.lastTurn.Add(r.gap+m.hold(r.queue[0].candidate))) {
		m.takeTurn()
	}
	r.served = r.served || len(r.queue) == 0
	if carrying := m.carry(); !carrying && len(r.queue) == 0 && r.restEnds.IsZero() {
		limit := maxRest
		if !m.busy() {
			limit = maxIdleRest
		}
		r.restEnds = m.now.Add(m.backoff(firstRest, limit, r.round))
		m.due(r.restEnds)
	}
}

func (m *machine) startRace() {
	m.audition = nil
	m.race, m.changed = &race{began: m.now, order: m.rank()}, true
	m.startRound()
	if m.stillborn > 1 {
		m.race.lastTurn, m.race.gap = m.now, m.backoff(firstRest, maxRest, m.stillborn-2)
	}
}

func (m *machine) stopRace(spared ...*path) {
	m.race, m.audition, m.changed = nil, nil, true
	if m.bond.Bond != nil && m.current != nil {
		return // keepBond sorts them out
	}
	m.dropPaths(func(p *path) bool { return p != m.current && !slices.Contains(spared, p) })
}

// rank orders the candidates by their record, and then by preference.
func (m *machine) rank() []*candidate {
	demerits := func(c *candidate) int {
		n := 2 * c.strikes
		if c.silent || c.err != nil {
			n++
		}
		if c == m.lost || m.current != nil && c == m.current.candidate {
			return math.MaxInt
		}
		return n
	}
	return slices.SortedStableFunc(slices.Values(m.candidates), func(a, b *candidate) int {
		return cmp.Compare(demerits(a), demerits(b))
	})
}

// demote moves c, and those ahead of it, to the back of the order.
func (r *race) demote(c *candidate) { r.lead(slices.Index(r.order, c) + 1) }

// lead rotates the order, so that it starts with the nth.
func (r *race) lead(n int) { r.order = slices.Concat(r.order[n:], r.order[:n]) }

func (m *machine) startRound() {
	r := m.race
	r.queue, r.gap, r.restEnds = nil, 0, time.Time{}
	for _, c := range r.order {
		m.refresh(c)
		r.enqueue(c, c.endpoints)
	}
}

// enqueue sets a candidate's further addresses back by one place each, so that
// a name with many of them holds nobody up for long.
func (r *race) enqueue(c *candidate, endpoints []firewall.Endpoint) {
	for _, e := range endpoints {
		r.queue, r.restEnds = append(r.queue, turn{c, e}), time.Time{}
	}
	place := func(t turn) int {
		return slices.Index(r.order, t.candidate) + slices.Index(t.candidate.endpoints, t.endpoint)
	}
	slices.SortStableFunc(r.queue, func(a, b turn) int { return cmp.Compare(place(a), place(b)) })
}

// hurry resets the backoff.
func (m *machine) hurry() {
	if r := m.race; r != nil {
		if r.round = 0; !r.restEnds.IsZero() {
			m.startRound()
		}
	}
}

// hold keeps a candidate that died young, or has a worse priority, from winning
// just by being fastest.
func (m *machine) hold(c *candidate) time.Duration {
	if r := m.race; m.moves == 0 && c.Priority > m.candidates[0].Priority && !r.lastTurn.IsZero() {
		return max(r.began.Add(headStart).Sub(r.lastTurn), 0)
	}
	if m.race.round > 0 || m.within(m.traffic.networkChanged, time.Second) {
		return 0 // the others have had their chance, or it was not the path's fault
	}
	strikes, last := c.strikes, c == m.lost
	if p := m.current; p != nil && p.candidate == c && m.doubt && m.within(p.committed, youth) {
		strikes, last = strikes+1, true
	}
	var hold time.Duration
	for _, p := range m.paths {
		switch rival := p.candidate; {
		case rival == c || p == m.current || p.enlisted() || rival.strikes >= strikes:
		case p.acks > 0:
			return maxHold
		case last || strikes > 1 || !rival.silent:
			hold = min(time.Duration(strikes)*strikeHold, maxHold)
		}
	}
	return hold
}

func (m *machine) takeTurn() {
	r := m.race
	t := r.queue[0]
	r.queue, r.lastTurn, r.gap = r.queue[1:], m.now, m.jitter(m.stagger*8/9)
	if r.leader {
		r.leader, r.gap = false, max(r.gap, headStart)
	}
	p := m.reusable(t)
	if p == nil {
		p = m.newPath(t.candidate, t.endpoint)
	}
	p.awaitsData = true
	if p.link != nil {
		p.expires = m.now.Add(linger)
		m.greet(p)
	}
}

// reusable returns a recent try, or nil if it is time for a new source port.
func (m *machine) reusable(t turn) *path {
	for _, p := range slices.Backward(m.paths) {
		if p.candidate != t.candidate || p.endpoint != t.endpoint || p == m.current || p.enlisted() || p.stale {
			continue
		}
		answering := p.acks > 0 && p.misses < acksToJoin
		if p.link == nil || answering || m.within(p.created, reuse) || p.precious && m.within(p.created, linger) {
			return p
		}
	}
	return nil
}

// greet sends what makes a server answer, short of data.
func (m *machine) greet(p *path) {
	switch h := &m.handshake; {
	case p.control:
		m.sendJoin(p, 0)
	case h.initiation != nil && !p.greeted:
		p.greeted = true
		m.send(p, h.initiation)
	}
}

// report says why no candidate works, once all have had a fair try.
func (m *machine) report() {
	var reasons []string
	for _, c := range m.candidates {
		switch {
		case c.err != nil:
			reasons = append(reasons, c.Name+": "+withoutPorts(c.err))
		case m.within(m.race.began, 3*time.Second):
			return
		default:
			reasons = append(reasons, c.Name+": no answer")
		}
	}
	if m.bond.Bond != nil {
		reasons = append(reasons, "this mode works only with a wgmux relay that has the same secret")
	}
	if text := strings.Join(reasons, "; "); text != m.race.reported {
		m.race.reported = text
		m.log.Warn("no candidate works; still trying", "reasons", text)
	}
}
