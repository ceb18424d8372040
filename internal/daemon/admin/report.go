package admin

import (
	"time"

	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport/relay"
)

// A Report is the output of "status --json". Fields may be added, but never
// renamed or removed.
type Report struct {
	Interface   string            `json:"interface,omitempty"`
	State       multiplexer.State `json:"state"`
	Selected    string            `json:"selected"`
	Endpoint    string            `json:"endpoint,omitempty"`
	Reason      string            `json:"reason,omitempty"`
	RoundTripMS float64           `json:"round_trip_ms,omitempty"`
	MTU         int               `json:"mtu"`
	Candidates  []CandidateReport `json:"candidates"`
	Offers      []offers.Status   `json:"offers,omitempty"`
	Commits     uint64            `json:"commits"`
	Dropped     uint64            `json:"dropped"`
	Oversize    uint64            `json:"oversize"`
	Warnings    []string          `json:"warnings,omitempty"`
	Relay       *RelayDetails     `json:"relay,omitempty"`
	// DroppedLines is how much of the output nobody has read in time.
	DroppedLines uint64 `json:"dropped_lines,omitempty"`
	// With several disguised peers, the rest is about the first, whose key is Peer.
	Peer       string   `json:"peer,omitempty"`
	OtherPeers []Report `json:"other_peers,omitempty"`
}

// A CandidateReport is about one of a client's candidates.
type CandidateReport struct {
	Name    string            `json:"name"`
	State   multiplexer.State `json:"state"`
	Error   string            `json:"error,omitempty"`
	Bonded  *PathReport       `json:"bonded,omitempty"`
	Quality QualityReport     `json:"quality,omitzero"`
	Chained bool              `json:"chained,omitempty"`
}

// A QualityReport is what was last measured on a candidate's path.
type QualityReport struct {
	PathReport
	MTU int `json:"mtu,omitempty"`
}

// A PathReport is about one path, of a bond or not.
type PathReport struct {
	RoundTripMS float64 `json:"round_trip_ms"`
	SendMbit    float64 `json:"send_mbit"`
	ReceiveMbit float64 `json:"receive_mbit"`
	SendLoss    float64 `json:"send_loss"`
	ReceiveLoss float64 `json:"receive_loss"`
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func newCandidateReport(c multiplexer.CandidateStatus) CandidateReport {
	r := CandidateReport{Name: c.Name, State: c.State, Error: c.Error, Chained: c.Chained}
	q := c.Quality
	r.Quality = QualityReport{PathReport{milliseconds(q.RoundTrip), q.SendRate / 1e6, q.ReceiveRate / 1e6, q.SendLoss, q.ReceiveLoss}, q.MTU}
	if b := c.Bonded; b != nil {
		r.Bonded = &PathReport{milliseconds(b.RoundTrip), b.SendRate / 1e6, b.ReceiveRate / 1e6, b.SendLoss, b.ReceiveLoss}
	}
	return r
}

// RelayDetails are the part of a report that only a relay has.
type RelayDetails struct {
	Listeners []string       `json:"listeners"`
	Offers    []string       `json:"offers,omitempty"`
	Secrets   []SecretReport `json:"secrets,omitempty"`
	// Rejected is what each listener has turned away itself.
	Rejected map[string]uint64 `json:"rejected"`
	relay.Stats
}

// A SecretReport tells when a secret that is being replaced can go.
type SecretReport struct {
	File     string `json:"file"`
	Sessions int    `json:"sessions"`
}

// ClientReport returns what a client's status says. The caller adds the rest.
func ClientReport(s multiplexer.Status) Report {
	r := Report{
		State: s.State, Selected: s.Selected, Reason: s.Reason, RoundTripMS: milliseconds(s.RoundTrip), MTU: s.MTU,
		Commits: s.Commits, Dropped: s.Dropped, Oversize: s.Oversize,
	}
	if s.Selected != "" {
		r.Endpoint = s.Endpoint.String()
	}
	for _, candidate := range s.Candidates {
		r.Candidates = append(r.Candidates, newCandidateReport(candidate))
	}
	return r
}

// RelayReport counts a relay as connected once WireGuard has answered a client.
func RelayReport(details RelayDetails) Report {
	state := multiplexer.Idle
	if details.Clients > details.Unanswered {
		state = multiplexer.Connected
	}
	return Report{State: state, Candidates: []CandidateReport{}, Relay: &details}
}

// A Counter has one name in the table, in JSON and in metrics.
type Counter struct {
	Name  string
	Value uint64
	Help  string
}

// Counters returns those of the statistics that only grow.
func (s *RelayDetails) Counters() []Counter {
	return []Counter{
		{"initiations", s.Initiations, "handshakes forwarded to WireGuard"},
		{"responses", s.Responses, "handshakes that WireGuard answered"},
		{"cookies", s.Cookies, "handshakes that WireGuard put off, under load"},
		{"unreachable", s.Unreachable, "clients lost because WireGuard's port was closed"},
		{"unknown_peer", s.UnknownPeer, "handshakes of clients whose key is no peer's"},
		{"wrong_key", s.WrongKey, "handshakes for another server's key"},
		{"wrong_secret", s.WrongSecret, "control messages that no secret opens"},
		{"junk", s.Junk, "packets that were not plausible"},
		{"replayed", s.Replayed, "control messages that had been seen before"},
		{"refused", s.Refused, "packets of newcomers that found no room or no socket"},
		{"displaced", s.Displaced, "sockets taken from a peer or source that held too many"},
		{"no_descriptor", s.NoDescriptor, "sockets not opened for lack of descriptors"},
	}
}
