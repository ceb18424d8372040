package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/firewall"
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
	Standby   State = "standby"   // not in a bond, because one of a better priority, or that needs no chain, works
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
	// Reason says in words why that path was chosen.
	Reason string
	// MTU is the largest for the WireGuard interface that suits every candidate,
	// and that the path in use has been found to carry whole.
	MTU int
	// Narrow is set if it is the path that makes MTU so small.
	Narrow bool
	// Splits is set if larger packets cross all the same: in two pieces, which
	// needs a wgmux relay, or in a stream.
	Splits     bool
	Candidates []CandidateStatus

	Commits  uint64 // paths committed to, the first included
	Dropped  uint64 // packets that found no path, or a full one
	Oversize uint64 // packets too large for the path MTU; they are sent all the same
}

// CandidateStatus is a snapshot of one candidate.
type CandidateStatus struct {
	Name    string
	State   State
	Error   string      // why its last try failed, if it did
	Bonded  *BondStatus // nil unless it has a path in a bond; see [Mode]
	Quality Quality
	Chained bool // it carries the tunnel in many short flows, since the network cuts long ones
}

// Quality is what was last measured on a path of a candidate, by the tunnel's own
// traffic or by a trial. What is unknown is zero. Without a wgmux relay that is all
// but ReceiveRate and ReceiveLoss.
type Quality struct {
	RoundTrip             time.Duration
	SendRate, ReceiveRate float64 // bits a second that arrived; the path may carry more
	SendLoss, ReceiveLoss float64 // from 0 to 1
	MTU                   int     // the largest for a WireGuard interface that it carries whole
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
	return m.selector.status()
}

// Dropped returns [Status.Dropped], as a [transport.DropCounter].
func (m *Multiplexer) Dropped() uint64 { return m.Status().Dropped }
