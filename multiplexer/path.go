package multiplexer

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/bond"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
	"github.com/wgmux/wgmux/transport"
)

const (
	// linger is how long a tried path stays open for an answer. WireGuard
	// answers one-way traffic after 10 s.
	linger = 12 * time.Second
	// slowDial is the length of a dial that is worth not repeating.
	slowDial = 100 * time.Millisecond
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
	// The receiver indices of the data that may skip the selector.
	outIndex, inIndex atomic.Uint32
	member            atomic.Pointer[bond.Path] // nil unless it is in a bond

	created, committed time.Time
	expires            time.Time // zero while it carries the tunnel
	dropped            bool
	draining           bool // left by choice, and open for what is still on its way
	stale              bool // opened before the network changed
	keepOpen           bool // slow to open, or holding a cookie
	tried              bool // something was sent
	carried            bool // data or a response, so inbound data is an answer
	awaitsData         bool // its turn as the trial path, in this round
	serverInitiations  int

	probes    probe.Log
	challenge control.Challenge
	downlink  bool // the relay sends the session's data here
}

func newPath(id uint32, c *candidate, to firewall.Endpoint, pathMTU int, now time.Time) *path {
	spec := c.Candidate
	spec.Address = to.Addr.String()
	return &path{
		id: id, candidate: c, endpoint: to, maxPacket: spec.MaxPacket(pathMTU),
		created: now, expires: now.Add(linger),
	}
}

func (p *path) noteOpened(now time.Time) {
	p.keepOpen = p.endpoint.Protocol == firewall.TCP || now.Sub(p.created) >= slowDial
	p.expires = now.Add(linger)
}

func (p *path) keepForGood() {
	p.expires = when.Never()
	p.awaitsData = false
	p.draining = false
}

// isYoung reports whether p has carried the tunnel too briefly to be relied on.
func (p *path) isYoung(now time.Time) bool { return when.Within(p.committed, stableAfter, now) }

func (p *path) isMember() bool { return p.member.Load() != nil }

// isStalledMember reports whether p is in a bond, and data sent on it does not arrive.
func (p *path) isStalledMember() bool {
	member := p.member.Load()
	return member != nil && member.Status().Stalled
}

func (p *path) isSoundMember() bool {
	return p.isMember() && p.probes.Misses() < lostToSuspect && !p.isStalledMember()
}

// discarded returns how many packets p's transport had no room for.
func (p *path) discarded() uint64 {
	if counter, ok := p.link.(transport.DropCounter); ok {
		return counter.Dropped()
	}
	return 0
}
