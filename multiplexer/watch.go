package multiplexer

import "time"

// Limits on silence where there are no probes.
const (
	twoWayLimit = 2 * time.Second
	// WireGuard answers one-way traffic with a keepalive after 10 s.
	oneWayLimit = 12 * time.Second
	// retryWindow covers one retry of a handshake.
	retryWindow = 6 * time.Second
)

// Limits where there are probes.
const (
	// At 5% loss each way, three probes in a row are lost once in a thousand
	// times, which only opens a few sockets; six, once in a million.
	lostToDoubt = 3
	lostToLeave = 6
	// acksToJoin makes a new path prove itself while the old one stays silent,
	// so that heavy loss on a link that both share moves nothing.
	acksToJoin = 4
	// grace outlasts a queue of 500 ms that has filled between two probes.
	grace = 550 * time.Millisecond
	// flowingGrace applies while data still arrives.
	flowingGrace = 1500 * time.Millisecond
)

// watch judges the current path by what comes back, and leaves it for one
// that has acknowledged enough probes.
func (m *machine) watch() {
	p := m.current
	if p != nil && !m.doubt && (p.control && m.probesLost(p) || !p.control && m.silent()) {
		m.doubt = true
		m.log.Debug("path in doubt", "candidate", p.candidate.Name)
	}
	if m.race == nil || !m.dataCanMove() {
		return
	}
	for _, other := range m.paths {
		if other != p && !other.enlisted() && other.acks > 0 && m.mayLeave(other) {
			m.commitAndResend(other)
			return
		}
	}
}

// silent judges a path without probes.
func (m *machine) silent() bool {
	t, limit := &m.traffic, twoWayLimit
	if m.within(t.networkChanged, twoWayLimit) {
		limit /= 4
	}
	// The last packet of an exchange goes unanswered too, but is not insisted on.
	return t.twoWay && m.after(t.unanswered, limit) && m.after(t.insisted, limit/2) ||
		m.after(t.unanswered, oneWayLimit) ||
		m.within(t.unheard, retryWindow)
}

func (m *machine) probesLost(p *path) bool {
	if !m.lostProbes(p, lostToDoubt) {
		return false
	}
	return m.after(p.unacked[0], flowingGrace) || m.due(m.traffic.heard.Add(minProbeDelay))
}

// lostProbes reports whether the last n probes that had time for an answer got none.
func (m *machine) lostProbes(p *path, n int) bool {
	return p.misses >= n && m.after(p.unacked[n-1], p.timeout())
}

// dataCanMove reports whether an acknowledgement is proof enough. While
// WireGuard has no working keys, only a response that it accepts is.
func (m *machine) dataCanMove() bool {
	h := &m.handshake
	return h.initiation == nil || h.retries < 2 && m.traffic.lastData.After(h.sent)
}

func (m *machine) mayLeave(to *path) bool {
	p := m.current
	if p == nil || !p.control {
		return p == nil || m.doubt
	}
	if !m.doubt || to.acks < acksToJoin || !m.lostProbes(p, lostToLeave) {
		return false
	}
	return m.within(m.traffic.networkChanged, time.Second) || m.after(p.unacked[0], grace)
}
