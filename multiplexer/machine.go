package multiplexer

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

// A machine chooses the path. It opens nothing, waits for nothing and reads no
// clock: the Multiplexer sets now, reports an event, calls advance, and then
// carries out what the machine's fields ask for. Its only act is to hand
// packets to open paths, whose Send never blocks.
type machine struct {
	log       *slog.Logger
	random    *rand.Rand
	stagger   time.Duration
	clientMAC wire.MAC1
	serverMAC *wire.MAC1 // nil if the key is unknown
	pathMTU   int
	box       *control.Box    // nil without a secret
	join      control.Message // what every join has in common

	now  time.Time
	wake time.Time // when advance must run next; zero for never

	candidates []*candidate // in order of preference
	paths      []*path      // open, or to be opened
	current    *path
	lost       *candidate // whose path broke last
	stillborn  int        // paths in a row that broke as soon as they were chosen
	doubt      bool       // about current
	race       *race
	audition   *audition
	bond       bonding
	handshake  handshake
	traffic    traffic
	transfers  []*transfer // the first is under way
	catalogue  *[32]byte   // the digest of the relay's; nil until it has told

	// Work for the Multiplexer.
	changed   bool // in paths, or in what the firewall should allow
	closing   []*path
	announced *path // a commit that the caller has yet to hear of

	pathIDs                  uint32
	moves, dropped, oversize uint64
}

// advance does whatever is due, and sets wake.
func (m *machine) advance() {
	// One step can make work for an earlier one, as when a send fails.
	for again := true; again; {
		current, race, paths := m.current, m.race, len(m.paths)
		m.wake = time.Time{}
		m.expire()
		m.watch()
		m.succeed()
		m.run()
		m.audit()
		m.keepBond()
		m.pull()
		for i := 0; i < len(m.paths); i++ { //nolint:intrange // a failed probe shortens the list
			m.probe(m.paths[i])
		}
		again = current != m.current || race != m.race || paths != len(m.paths)
	}
}

// due reports whether t has come, and otherwise asks to be woken then.
func (m *machine) due(t time.Time) bool {
	if !t.After(m.now) {
		return true
	}
	if m.wake.IsZero() || t.Before(m.wake) {
		m.wake = t
	}
	return false
}

// after is due for d past an event, whose time is zero if it has not happened.
func (m *machine) after(event time.Time, d time.Duration) bool {
	return !event.IsZero() && m.due(event.Add(d))
}

// within reports whether an event happened less than d ago.
func (m *machine) within(event time.Time, d time.Duration) bool {
	return !event.IsZero() && m.now.Sub(event) < d
}

// commit makes p the current path, and stops all others but the spared and a bond's.
func (m *machine) commit(p *path, spared ...*path) {
	if old := m.current; old != p {
		if m.doubt {
			m.bury(old)
		}
		m.announced, m.changed = p, true
		m.moves++
		if p.downlink = false; !p.enlisted() {
			p.committed = m.now
		}
		m.log.Info("connected", "candidate", p.candidate.Name, "endpoint", p.endpoint)
	}
	for _, other := range m.paths {
		other.candidate.silent = other.tried && other.acks == 0
	}
	p.candidate.silent, p.candidate.err = false, nil
	p.expires, p.awaitsData = time.Time{}, false
	m.current, m.lost, m.doubt = p, nil, false
	m.traffic.reset()
	m.stopRace(spared...)
	m.scheduleAuditions()
	if m.bond.Bond != nil && !p.enlisted() {
		m.enlist(p)
	}
	if p.control && !p.downlink {
		m.sendJoin(p, 0) // ahead of the data that it asks the answers to
	}
}

// commitAndResend commits to a path that a running WireGuard session moves to.
// The newest unanswered packet goes again, so that a stalled flow need not
// wait for its own retransmission.
func (m *machine) commitAndResend(p *path) {
	held := m.traffic.held
	if m.commit(p); len(held) > 0 {
		m.send(p, held)
	}
}

// allowed returns what the firewall must let through.
func (m *machine) allowed() []firewall.Endpoint {
	var set []firewall.Endpoint
	for _, p := range m.paths {
		set = append(set, p.endpoint)
	}
	if m.race != nil {
		for _, c := range m.candidates {
			set = append(set, c.endpoints...)
		}
	}
	slices.SortFunc(set, compareEndpoints)
	return slices.Compact(set)
}

// networkChanged checks the path now, and cuts any backoff short.
func (m *machine) networkChanged() {
	m.traffic.networkChanged = m.now
	for _, p := range m.paths {
		// Setting a tunnel up changes routes too, while its first race runs.
		p.stale = p.stale || !m.within(p.created, time.Second)
	}
	for _, c := range m.candidates {
		c.lookedUp, c.recruitAt, c.recruits = time.Time{}, time.Time{}, 0
	}
	for _, p := range slices.Clone(m.paths) {
		if p.control && p == m.current || p.enlisted() {
			m.sendJoin(p, 0)
		}
	}
	m.hurry()
}

// jitter returns between d and 1.25 d, so that nothing is sent on a fixed beat.
func (m *machine) jitter(d time.Duration) time.Duration {
	return d + time.Duration(m.random.Int64N(int64(d/4+1)))
}

// backoff returns first, grown by half n times, up to limit, with jitter.
func (m *machine) backoff(first, limit time.Duration, n int) time.Duration {
	for ; n > 0 && first < limit; n-- {
		first += first / 2
	}
	return m.jitter(min(first, limit))
}
