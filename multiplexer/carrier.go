package multiplexer

import (
	"bytes"
	"time"
)

const (
	// carrierTurn is how long data takes one path before it tries the next.
	// The path stays open, so a slower answer still counts.
	carrierTurn = 500 * time.Millisecond
	// joinsFirst is how long a path with probes keeps the data to itself.
	joinsFirst = time.Second
)

// carry lends WireGuard's data to one tried path at a time, the carrier, and
// reports whether one has its turn. That is how a running session finds a path
// without probes, or to a relay that has restarted and ignores them. Sending on
// all paths at once would not do: a server roams to the first copy of a packet,
// even if that path loses every reply.
func (m *machine) carry() bool {
	r := m.race
	if m.current != nil && !m.doubt || len(m.traffic.held) == 0 || !m.busy() {
		r.carrier = nil
		return false
	}
	if m.current != nil && m.current.control && !m.after(r.began, joinsFirst) {
		return false
	}
	if p := r.carrier; p != nil && !p.dropped && !m.after(r.carrierSince, carrierTurn) {
		return true
	}
	if next := m.nextCarrier(); next != nil {
		r.carrier, r.carrierSince = next, m.now
		next.awaitsData, next.carried, next.expires = false, true, m.now.Add(linger)
		m.due(m.now.Add(carrierTurn))
		m.send(next, m.traffic.held)
		return true
	}
	if m.current != nil {
		r.carrier = nil // none has answered: back to the old path
	}
	return false
}

func (m *machine) nextCarrier() *path {
	for _, c := range m.race.order {
		for _, p := range m.paths {
			if p.candidate == c && p.awaitsData && p.link != nil {
				return p
			}
		}
	}
	return nil
}

// sendData sends on the current path, or on the carrier.
func (m *machine) sendData(packets [][]byte) {
	p := m.current
	if m.race != nil && m.race.carrier != nil && !m.race.carrier.dropped {
		old := p
		p = m.race.carrier
		// Paths to one relay share a socket there, so neither swallows anything.
		if old != nil && old.control && p.control && old.endpoint.Addr.Addr() == p.endpoint.Addr.Addr() {
			copies := make([][]byte, len(packets))
			for i := range packets {
				copies[i] = bytes.Clone(packets[i])
			}
			m.sendOrSpread(old, copies)
		}
	}
	if p != nil {
		m.checkSize(p, packets)
	}
	m.sendOrSpread(p, packets)
}

func (m *machine) sendOrSpread(p *path, packets [][]byte) {
	if p == nil || !p.enlisted() || !m.bond.Send(packets) {
		m.sendBatch(p, packets)
	}
}
