package doctor

import (
	"slices"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/daemon/doctor/inside"
	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
)

// A Report is the output of "doctor --json". Fields may be added, but never
// renamed or removed.
type Report struct {
	// Works is whether some candidate was shown to reach WireGuard, with no fault,
	// and no check through the tunnel failed.
	Works    bool           `json:"works"`
	Findings []Finding      `json:"candidates"`
	Tunnel   []inside.Check `json:"tunnel,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
}

// A Finding is about one address of one candidate.
type Finding struct {
	Name        string   `json:"name"`
	Endpoint    string   `json:"endpoint,omitempty"`
	Stages      Stages   `json:"stages"`
	RoundTripMS float64  `json:"round_trip_ms,omitempty"`
	Mbit        *float64 `json:"mbit,omitempty"` // nil without a load test
	Rank        int      `json:"rank,omitempty"`
	Symptom     Symptom  `json:"symptom,omitempty"`
	Detail      string   `json:"detail,omitempty"`
	Causes      []Cause  `json:"causes,omitempty"`

	to      firewall.Endpoint
	control bool // it can probe
	acked   bool // the relay answered a probe
	shook   bool // handshakes were tried
	packet  int  // the largest WireGuard packet that crossed a hole, if known
	pathMTU int  // the same as an IP packet
}

// Stages are in the order in which a path passes them.
type Stages struct {
	Name       result.Result `json:"name,omitempty"`
	Connection result.Result `json:"connection,omitempty"`
	TLS        result.Result `json:"tls,omitempty"`
	WireGuard  result.Result `json:"wireguard,omitempty"`
	Data       result.Result `json:"data,omitempty"`
}

// A Cause is one thing that would explain a symptom.
type Cause struct {
	Cause string `json:"cause"`
	// Counter says what the relay's counters do if this is the one.
	Counter string `json:"counter,omitempty"`
	Next    string `json:"next"`
}

func (f Finding) works() bool { return f.Stages.WireGuard == result.Passed && f.Symptom == "" }

// Add takes in the report on a further peer. The tunnel works if both do.
func (r *Report) Add(other Report, peer string) {
	r.Works = r.Works && other.Works
	for _, f := range other.Findings {
		f.Name += " of " + peer
		r.Findings = append(r.Findings, f)
	}
	for _, c := range other.Tunnel {
		c.Peer = peer
		r.Tunnel = append(r.Tunnel, c)
	}
	r.Warnings = slices.Compact(append(r.Warnings, other.Warnings...))
}

// Warn adds a warning, unless a finding says the same.
func (r *Report) Warn(warning string) {
	if !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Detail == warning }) {
		r.Warnings = append(r.Warnings, warning)
	}
}
