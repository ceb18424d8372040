package multiplexer

import (
	"cmp"
	"errors"
	"net"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/transport"
)

// A State is what a multiplexer or one of its candidates is doing.
type State string

// A multiplexer is Idle, Racing or Connected. A candidate may be in any state.
const (
	Idle      State = "idle"      // nothing to do, or not needed
	Racing    State = "racing"    // looking for a path, or being tried
	Connected State = "connected" // carrying the tunnel
	Silent    State = "silent"    // tried, and had not answered when another did
	Failed    State = "failed"    // could not be opened, or broke
	Cut       State = "cut"       // carried the tunnel, and died young
	LeftOut   State = "left-out"  // in a bond, but so slow or lossy that it would make things worse
	Standby   State = "standby"   // not in a bond, because one of a better priority works
)

// Status is a snapshot of a [Multiplexer].
type Status struct {
	State State
	// Selected and Endpoint name the path in use. They stay set while the
	// multiplexer races to replace it.
	Selected string
	Endpoint firewall.Endpoint
	// RoundTrip is the last that a probe measured on that path, or zero.
	RoundTrip time.Duration
	// MTU is the largest for the WireGuard interface that suits every candidate.
	MTU        int
	Candidates []CandidateStatus

	Commits  uint64 // paths committed to, the first included
	Dropped  uint64 // packets that found no path, or a full one
	Oversize uint64 // packets too large for the path MTU; they are sent all the same
}

// CandidateStatus is a snapshot of one candidate.
type CandidateStatus struct {
	Name   string
	State  State
	Error  string      // why its last try failed, if it did
	Bonded *BondStatus // nil unless it has a path in a bond; see [Mode]
}

// BondStatus is what has been measured on one path of a bond.
type BondStatus struct {
	RoundTrip             time.Duration
	SendRate, ReceiveRate float64 // bits a second that have arrived lately
	SendLoss, ReceiveLoss float64 // shares of the last few hundred packets, from 0 to 1
}

// Status returns a snapshot.
func (m *Multiplexer) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.machine.status()
}

// Dropped returns [Status.Dropped], as a [transport.DropCounter].
func (m *Multiplexer) Dropped() uint64 { return m.Status().Dropped }

func (m *machine) status() Status {
	s := Status{State: Idle, MTU: m.mtu(), Commits: m.moves, Dropped: m.dropped, Oversize: m.oversize}
	if p := m.current; p != nil {
		s.Selected, s.Endpoint, s.RoundTrip = p.candidate.Name, p.endpoint, p.rtts[0]
		if !m.doubt {
			s.State = Connected
		}
	}
	if m.race != nil {
		s.State = Racing
	}
	for _, p := range m.paths {
		if counter, ok := p.link.(transport.DropCounter); ok {
			s.Dropped += counter.Dropped()
		}
	}
	for _, c := range m.candidates {
		status := CandidateStatus{Name: c.Name, State: m.stateOf(c)}
		if c.err != nil {
			status.Error = withoutPorts(c.err)
		}
		m.addBondStatus(c, &status)
		s.Candidates = append(s.Candidates, status)
	}
	return s
}

func (m *machine) addBondStatus(c *candidate, status *CandidateStatus) {
	if m.bond.Bond != nil && m.current != nil && m.race == nil && c.Priority > m.current.candidate.Priority {
		status.State = Standby
	}
	for _, p := range m.paths {
		member := p.member.Load()
		if p.candidate != c || member == nil {
			continue
		}
		s := member.Status()
		status.Bonded = &BondStatus{cmp.Or(s.RoundTrip, p.rtts[0]), 8 * s.SendRate, 8 * s.ReceiveRate, s.SendLoss, s.ReceiveLoss}
		switch {
		case p.misses >= lostToDoubt && s.Silence > grace:
			status.State = Silent
		case s.LeftOut:
			status.State = LeftOut
		default:
			status.State = Connected
		}
	}
}

func (m *machine) stateOf(c *candidate) State {
	trying := c.lookup != unwanted
	for _, p := range m.paths {
		trying = trying || p.candidate == c && (m.race != nil || m.bond.Bond != nil || m.audition != nil && m.audition.path == p)
	}
	switch {
	case m.current != nil && m.current.candidate == c && !m.doubt:
		return Connected
	case c.err != nil:
		return Failed
	case trying:
		return Racing
	case c.strikes > 0:
		return Cut
	case c.silent:
		return Silent
	}
	return Idle
}

// withoutPorts leaves out the source port, which differs at every try.
func withoutPorts(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil && op.Error() == err.Error() {
		return op.Err.Error()
	}
	return err.Error()
}
