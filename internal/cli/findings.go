package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/wgmux/wgmux/internal/cli/table"
	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
)

// printFindings writes a table, and then what each fault may mean.
func printFindings(out io.Writer, r doctor.Report) error {
	var t table.Table
	t.Section("CANDIDATE", "ADDRESS", "NAME", "CONNECTION", "TLS", "WIREGUARD", "DATA", "ROUND TRIP")
	for _, f := range r.Findings {
		row := []string{f.Name, cmp.Or(f.Endpoint, "-")}
		for _, stage := range []result.Result{f.Stages.Name, f.Stages.Connection, f.Stages.TLS, f.Stages.WireGuard, f.Stages.Data} {
			if stage == result.Failed {
				stage = "FAILED"
			}
			row = append(row, cmp.Or(string(stage), "-"))
		}
		if f.RoundTripMS > 0 {
			row = append(row, fmt.Sprintf("%.1f ms", f.RoundTripMS))
		}
		t.Row(row...)
	}
	describeRanking(&t, r.Findings)
	for i := range r.Findings {
		describeFinding(&t, r, i)
	}
	describeChecks(&t, r.Tunnel)
	for _, warning := range r.Warnings {
		t.Section("warning: " + warning)
	}
	return t.Print(out)
}

func describeRanking(t *table.Table, findings []doctor.Finding) {
	ranked := slices.DeleteFunc(slices.Clone(findings), func(f doctor.Finding) bool { return f.Rank == 0 })
	sort.SliceStable(ranked, func(i, j int) bool { return ranked[i].Rank < ranked[j].Rank })
	if len(ranked) > 0 {
		t.Section("RANK", "CANDIDATE", "ADDRESS", "SLOWER DIRECTION")
	}
	for _, f := range ranked {
		t.Row(fmt.Sprint(f.Rank), f.Name, f.Endpoint, fmt.Sprintf("%.2f Mbit/s", *f.Mbit))
	}
}

func describeFinding(t *table.Table, r doctor.Report, i int) {
	f := r.Findings[i]
	if f.Detail == "" {
		return
	}
	t.Section(title(r, f) + ": " + f.Detail)
	same := slices.IndexFunc(r.Findings, func(other doctor.Finding) bool { return slices.Equal(other.Causes, f.Causes) })
	switch {
	case len(f.Causes) == 0:
		return
	case len(f.Causes) == 1:
		t.Row("  Likely cause: " + f.Causes[0].Cause)
		t.Row("  Next: " + f.Causes[0].Next)
		return
	case same < i:
		t.Row("  The possible causes are those of " + title(r, r.Findings[same]) + ".")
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
	if slices.ContainsFunc(f.Causes, func(c doctor.Cause) bool { return c.Counter != "" }) {
		t.Row(`  To see the relay's counters, run "wgmux status --watch" there while you repeat this.`)
	}
}

// title adds the address if the candidate has several.
func title(r doctor.Report, f doctor.Finding) string {
	if slices.ContainsFunc(r.Findings, func(other doctor.Finding) bool { return other.Name == f.Name && other.Endpoint != f.Endpoint }) {
		return f.Name + " at " + f.Endpoint
	}
	return f.Name
}
