package multiplexer

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/bond"
	"github.com/wgmux/wgmux/internal/session/chain"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/split"
	"github.com/wgmux/wgmux/internal/session/when"
	"github.com/wgmux/wgmux/transport"
)

const (
	// linger is how long a tried path stays open for an answer. WireGuard
	// answers one-way traffic after 10 s.
	linger = 12 * time.Second
	// slowDial is the length of a dial that is worth not repeating.
	slowDial   = 100 * time.Millisecond
	stuckAfter = time.Second
)

// A path is one try of one candidate, from one source port.
type path struct {
	id        uint32
	candidate *candidate
	endpoint  firewall.Endpoint
	control   bool // whether it carries control messages
	maxPacket int  // the largest that fits Options.PathMTU
	dialMTU   int
	cap       chain.Cap // zero unless it is a chain

	// The Multiplexer's part.
	link    transport.ObfuscatedTransport // nil until the dial ends
	cancel  context.CancelFunc            // nil until the dial starts
	dialled chan struct{}
	// The receiver indices of the data that may skip the selector.
	outIndex, inIndex atomic.Uint32
	member            atomic.Pointer[bond.Path] // nil unless it is in a bond
	splitAbove        atomic.Int32              // zero unless the relay joins pieces
	sent, received    probe.Counter
	gaps              probe.Gaps
	joiner            split.Joiner

	created, committed time.Time
	renewAt            time.Time // when a new flow is to take over; zero for never
	socketOpened       time.Time
	routeMTU           int       // zero if unknown
	expires            time.Time // zero while it carries the tunnel
	dropped            bool
	draining           bool // left by choice, and open for what is still on its way
	stale              bool // opened before the network changed
	keepOpen           bool // slow to open, or holding a cookie
	tried              bool // something was sent
	carried            bool // data or a response, so inbound data is an answer
	awaitsData         bool // its turn for the loan, in this round
	serverInitiations  int

	probes    probe.Log
	challenge control.Challenge
	noticed   uint64 // the number of the newest notice
	downlink  bool   // the relay sends the session's data here
	measures  bool   // the relay has that capability
	chains    bool   // likewise
	confirmed bool   // the resolver has heard that it leads to the server

	odometer  odometer
	nearsCap  bool      // so its renewal has begun
	sockets   int       // that it has opened
	suspected time.Time // when it last became suspect
	isPrompt  bool      // a race's first try of its endpoint, whose first join was not lost

	size               probe.SizeSearch
	largeVanished      time.Time
	meter              probe.Meter
	test               *probe.Test // nil unless it is part of a trial
	hold               hold
	isWatched          bool // the next sample may start a review
	checks, checksLeft int  // of loss among few packets, and probes in the present one
	checkAt            time.Time
}

func newPath(id uint32, c *candidate, to firewall.Endpoint, pathMTU int, now time.Time) *path {
	p := &path{id: id, candidate: c, endpoint: to, created: now, expires: now.Add(linger)}
	p.maxPacket = p.spec().MaxPacket(pathMTU)
	return p
}

// Send counts a batch, and splits what is too large for the path.
func (p *path) Send(packets [][]byte) error {
	p.sent.Add(packets)
	return split.Send(p.link, packets, int(p.splitAbove.Load()))
}

func (p *path) takeReceived() probe.Received {
	return probe.Received{Count: p.received.Count(), Largest: p.received.TakeLargest(), Missing: p.gaps.Missing()}
}

// spec returns p's candidate with p's address, whose family decides the headers.
func (p *path) spec() transport.Candidate {
	spec := p.candidate.Candidate
	spec.Address = p.endpoint.Addr.String()
	return spec
}

// measuredMTU returns the size of the largest IP packet that p is known to carry.
func (p *path) measuredMTU() int {
	return p.size.Found() + transport.DefaultPathMTU - p.spec().MaxPacket(transport.DefaultPathMTU)
}

// tunnelMTU returns the largest for a WireGuard interface whose packets p carries whole.
func (p *path) tunnelMTU() int { return p.spec().MTU(p.measuredMTU()) }

// isStuckOpening reports whether p is a stream that has connected, and whose first
// large segments seem not to cross.
func (p *path) isStuckOpening(now time.Time) bool {
	limit := max(stuckAfter, 4*p.socketOpened.Sub(p.created))
	return p.link == nil && p.endpoint.Protocol == firewall.TCP && when.Come(when.After(p.socketOpened, limit), now)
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

func (p *path) isChain() bool { return p.cap != chain.Cap{} }

// soundingDepth returns how deep a sounding must go to find a cap that would explain
// p's end, or zero if it cannot. Light traffic explains few bytes too, and a deep
// sounding is costly, so those need a second death.
func (p *path) soundingDepth() int {
	w := p.odometer.wear
	again := p.candidate.earlyFailures > 0
	fewBytes := w[inBytesReceived] < leastCap[inBytesReceived]/2
	switch {
	case w[inPackets] == 0:
		return 0
	case again && p.candidate.passedSounding && w[inPackets] < 2*deepDepth:
		return deepDepth
	case w[inPackets] < 2*usualDepth || (fewBytes && (again || p.endpoint.Protocol == firewall.TCP)):
		return usualDepth
	}
	return 0
}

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
