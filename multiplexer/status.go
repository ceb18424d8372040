package multiplexer

import (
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
	Name  string
	State State
	Error string // why its last try failed, if it did
}

// Status returns a snapshot.
func (m *Multiplexer) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.machine.status()
}

// Dropped returns [Status.Dropped].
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
		s.Candidates = append(s.Candidates, status)
	}
	return s
}

func (m *machine) stateOf(c *candidate) State {
	trying := c.lookup != unwanted
	for _, p := range m.paths {
		trying = trying || p.candidate == c && (m.race != nil || m.audition != nil && m.audition.path == p)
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
