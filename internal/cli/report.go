package cli

import (
	"time"

	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport/relay"
)

// A report is the output of "status --json". Fields may be added, but never
// renamed or removed.
type report struct {
	Interface   string            `json:"interface,omitempty"`
	State       multiplexer.State `json:"state"`
	Selected    string            `json:"selected"`
	Endpoint    string            `json:"endpoint,omitempty"`
	RoundTripMS float64           `json:"round_trip_ms,omitempty"`
	MTU         int               `json:"mtu"`
	Candidates  []candidateReport `json:"candidates"`
	Offers      []offers.Status   `json:"offers,omitempty"`
	Commits     uint64            `json:"commits"`
	Dropped     uint64            `json:"dropped"`
	Oversize    uint64            `json:"oversize"`
	Warnings    []string          `json:"warnings,omitempty"`
	Relay       *relayDetails     `json:"relay,omitempty"`
}

type candidateReport struct {
	Name   string            `json:"name"`
	State  multiplexer.State `json:"state"`
	Error  string            `json:"error,omitempty"`
	Bonded *bondReport       `json:"bonded,omitempty"`
}

type bondReport struct {
	RoundTripMS float64 `json:"round_trip_ms"`
	SendMbit    float64 `json:"send_mbit"`
	ReceiveMbit float64 `json:"receive_mbit"`
	SendLoss    float64 `json:"send_loss"`
	ReceiveLoss float64 `json:"receive_loss"`
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func newCandidateReport(c multiplexer.CandidateStatus) candidateReport {
	r := candidateReport{Name: c.Name, State: c.State, Error: c.Error}
	if b := c.Bonded; b != nil {
		r.Bonded = &bondReport{milliseconds(b.RoundTrip), b.SendRate / 1e6, b.ReceiveRate / 1e6, b.SendLoss, b.ReceiveLoss}
	}
	return r
}

type relayDetails struct {
	Listeners []string       `json:"listeners"`
	Offers    []string       `json:"offers,omitempty"`
	Secrets   []secretReport `json:"secrets,omitempty"`
	// Rejected is what each listener has turned away itself.
	Rejected map[string]uint64 `json:"rejected"`
	relay.Stats
}

func (c *client) report() report {
	s := c.status()
	r := report{
		Interface: c.host.tunnel, State: s.State, Selected: s.Selected, RoundTripMS: milliseconds(s.RoundTrip), MTU: s.MTU,
		Commits: s.Commits, Dropped: s.Dropped, Oversize: s.Oversize, Warnings: c.host.warnings(), Offers: c.offers.Status(),
	}
	if s.Selected != "" {
		r.Endpoint = s.Endpoint.String()
	}
	for _, candidate := range s.Candidates {
		r.Candidates = append(r.Candidates, newCandidateReport(candidate))
	}
	return r
}

func (s *server) report() report {
	details := s.details()
	state := multiplexer.Idle
	if details.Clients > details.Unanswered {
		state = multiplexer.Connected
	}
	return report{State: state, Candidates: []candidateReport{}, Relay: &details}
}

// A counter has one name in the table, in JSON and in metrics.
type counter struct {
	name  string
	value uint64
	help  string
}

func (s *relayDetails) counters() []counter {
	return []counter{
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
		{"no_descriptor", s.NoDescriptor, "sockets not opened for lack of descriptors"},
	}
}
