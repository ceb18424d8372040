package multiplexer

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/bond"
	"github.com/wgmux/wgmux/transport"
)

const (
	// linger is how long a tried path stays open for an answer. WireGuard
	// answers one-way traffic after 10 s.
	linger = 12 * time.Second
	// maxTries bounds the open paths to one endpoint of one candidate.
	maxTries = 4
	// youth is how long a path must last for its candidate to be trusted. It
	// exceeds the period of filters that cut and restore a flow by turns.
	youth = 2 * time.Minute
)

// A path is one try of one candidate, from one source port.
type path struct {
	id        uint32
	candidate *candidate
	endpoint  firewall.Endpoint
	control   bool // whether it carries control messages
	maxPacket int  // the largest that fits the path MTU

	// The Multiplexer's part.
	link    transport.ObfuscatedTransport // nil until the dial ends
	cancel  context.CancelFunc            // nil until the dial starts
	dialled chan struct{}
	// The receiver indices of the data that may skip the machine.
	outIndex, inIndex atomic.Uint32
	member            atomic.Pointer[bond.Path] // nil unless it is in a bond

	created, committed time.Time
	expires            time.Time // zero for the current path
	dropped            bool
	stale              bool // opened before the network changed
	precious           bool // slow to open, or holding a cookie
	tried              bool // something was sent
	greeted            bool // with the pending initiation
	carried            bool // data or a response, so inbound data is an answer
	awaitsData         bool // its turn as a carrier, in this round
	prompts            int  // initiations that the server sent here

	probing
}

func (m *machine) newPath(c *candidate, to firewall.Endpoint) *path {
	siblings := 0
	for _, p := range slices.Backward(slices.Clone(m.paths)) {
		if p.candidate == c && p.endpoint == to && p != m.current && !p.enlisted() {
			if siblings++; siblings >= maxTries {
				m.drop(p)
			}
		}
	}
	m.pathIDs++
	at := c.Candidate
	at.Address = to.Addr.String()
	p := &path{
		id: m.pathIDs, candidate: c, endpoint: to,
		control:   m.box != nil && !c.NoControl,
		maxPacket: at.MaxPacket(m.pathMTU),
		created:   m.now, expires: m.now.Add(linger),
	}
	m.paths, m.changed = append(m.paths, p), true
	return p
}

// opened takes the news that p's dial has succeeded.
func (m *machine) opened(p *path) {
	if p.dropped {
		return
	}
	p.precious = p.endpoint.Protocol == firewall.TCP || !m.within(p.created, 100*time.Millisecond)
	p.expires = m.now.Add(linger)
	m.greet(p)
}

// failed takes the news that p could not be opened, or has broken.
func (m *machine) failed(p *path, err error) {
	if p.dropped {
		return
	}
	p.candidate.err = err
	if p == m.current {
		m.log.Warn("path broke", "candidate", p.candidate.Name, "error", err)
		m.bury(p)
		m.lost = p.candidate
	} else {
		m.log.Debug("try failed", "candidate", p.candidate.Name, "error", err)
	}
	m.drop(p)
	if m.race != nil {
		m.race.gap = 0 // the next one starts at once
	}
}

// bury writes the death of the current path into its candidate's record.
func (m *machine) bury(p *path) {
	if m.stillborn++; !m.within(p.committed, grace) {
		m.stillborn = 0
	}
	if c := p.candidate; m.within(p.committed, youth) {
		c.strikes, c.setbacks = c.strikes+1, c.setbacks+1
	} else {
		c.strikes, c.setbacks = 0, 0
	}
}

func (m *machine) drop(p *path) {
	p.dropped = true
	m.paths = slices.DeleteFunc(m.paths, func(other *path) bool { return other == p })
	m.closing, m.changed = append(m.closing, p), true
	if counter, ok := p.link.(transport.DropCounter); ok {
		m.dropped += counter.Dropped()
	}
	if p == m.current {
		m.current, m.doubt = nil, false
	}
	if p.enlisted() {
		m.discharge(p)
	}
}

func (m *machine) dropPaths(matches func(*path) bool) {
	for i := len(m.paths) - 1; i >= 0; i-- {
		if matches(m.paths[i]) {
			m.drop(m.paths[i])
		}
	}
}

func (m *machine) expire() {
	m.dropPaths(func(p *path) bool { return m.after(p.expires, 0) })
	if m.after(m.handshake.sent, initiationLife) {
		m.settleHandshake()
	}
}

// send sends a copy of one packet, since a transport may overwrite it.
func (m *machine) send(p *path, packet []byte) { m.sendBatch(p, [][]byte{bytes.Clone(packet)}) }

func (m *machine) sendBatch(p *path, packets [][]byte) {
	if p == nil || p.link == nil || p.dropped {
		m.dropped += uint64(len(packets))
		return
	}
	p.tried = true
	if err := p.link.Send(packets); err != nil {
		m.failed(p, err)
	}
}
