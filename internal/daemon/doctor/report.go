package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/cli/table"
)

// A Report is the output of "doctor --json". Fields may be added, but never
// renamed or removed.
type Report struct {
	// Works is whether some candidate was shown to reach WireGuard, with no fault.
	Works    bool      `json:"works"`
	Findings []Finding `json:"candidates"`
	Warnings []string  `json:"warnings,omitempty"`
}

// A Finding is about one address of one candidate.
type Finding struct {
	Name        string  `json:"name"`
	Endpoint    string  `json:"endpoint,omitempty"`
	Stages      Stages  `json:"stages"`
	RoundTripMS float64 `json:"round_trip_ms,omitempty"`
	Symptom     Symptom `json:"symptom,omitempty"`
	Detail      string  `json:"detail,omitempty"`
	Causes      []Cause `json:"causes,omitempty"`

	to      firewall.Endpoint
	control bool // it can probe
	acked   bool // the relay answered a probe
	shook   bool // handshakes were tried
	packet  int  // the largest WireGuard packet that crossed a hole, if known
	pathMTU int  // the same as an IP packet
}

// Stages are in the order in which a path passes them.
type Stages struct {
	Name       Result `json:"name,omitempty"`
	Connection Result `json:"connection,omitempty"`
	TLS        Result `json:"tls,omitempty"`
	WireGuard  Result `json:"wireguard,omitempty"`
	Data       Result `json:"data,omitempty"`
}

// A Result is empty for a stage that does not apply, or was not reached.
type Result string

const (
	passed  Result = "ok"
	failed  Result = "failed"
	unknown Result = "unknown"
)

// A Cause is one thing that would explain a symptom.
type Cause struct {
	Cause string `json:"cause"`
	// Counter says what the relay's counters do if this is the one.
	Counter string `json:"counter,omitempty"`
	Next    string `json:"next"`
}

func (f Finding) works() bool { return f.Stages.WireGuard == passed && f.Symptom == "" }

// Warn adds a warning, unless a finding says the same.
func (r *Report) Warn(warning string) {
	if !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Detail == warning }) {
		r.Warnings = append(r.Warnings, warning)
	}
}

// Print writes a table, and then what each fault may mean.
func (r Report) Print(out io.Writer) error {
	var t table.Table
	t.Section("CANDIDATE", "ADDRESS", "NAME", "CONNECTION", "TLS", "WIREGUARD", "DATA", "ROUND TRIP")
	for _, f := range r.Findings {
		row := []string{f.Name, cmp.Or(f.Endpoint, "-")}
		for _, result := range []Result{f.Stages.Name, f.Stages.Connection, f.Stages.TLS, f.Stages.WireGuard, f.Stages.Data} {
			if result == failed {
				result = "FAILED"
			}
			row = append(row, cmp.Or(string(result), "-"))
		}
		if f.RoundTripMS > 0 {
			row = append(row, fmt.Sprintf("%.1f ms", f.RoundTripMS))
		}
		t.Row(row...)
	}
	for i := range r.Findings {
		r.describe(&t, i)
	}
	for _, warning := range r.Warnings {
		t.Section("warning: " + warning)
	}
	return t.Print(out)
}

func (r Report) describe(t *table.Table, i int) {
	f := r.Findings[i]
	if f.Detail == "" {
		return
	}
	t.Section(r.title(f) + ": " + f.Detail)
	same := slices.IndexFunc(r.Findings, func(other Finding) bool { return slices.Equal(other.Causes, f.Causes) })
	switch {
	case len(f.Causes) == 0:
		return
	case len(f.Causes) == 1:
		t.Row("  Likely cause: " + f.Causes[0].Cause)
		t.Row("  Next: " + f.Causes[0].Next)
		return
	case same < i:
		t.Row("  The possible causes are those of " + r.title(r.Findings[same]) + ".")
		return
	}
	t.Row("  These causes look alike from here:")
	for n, c := range f.Causes {
		t.Row(fmt.Sprintf("  %d. %s", n+1, c.Cause))
		if c.Counter != "" {
			t.Row("     On the relay: " + c.Counter)
		}
		t.Row("     Next: " + c.Next)
	}
	if slices.ContainsFunc(f.Causes, func(c Cause) bool { return c.Counter != "" }) {
		t.Row(`  To see the relay's counters, run "wgmux status --watch" there while you repeat this.`)
	}
}

// title adds the address if the candidate has several.
func (r Report) title(f Finding) string {
	if slices.ContainsFunc(r.Findings, func(other Finding) bool { return other.Name == f.Name && other.Endpoint != f.Endpoint }) {
		return f.Name + " at " + f.Endpoint
	}
	return f.Name
}
