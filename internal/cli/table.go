package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/cli/table"
	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/multiplexer"
)

// stateNotes explain the states that have no error to show.
var stateNotes = map[multiplexer.State]string{
	multiplexer.Silent:  "had not answered when another did",
	multiplexer.Cut:     "carried the tunnel, and died young",
	multiplexer.LeftOut: "so slow or lossy that it would make things worse",
	multiplexer.Standby: "waits until better ones are gone",
}

func printStatus(out io.Writer, r admin.Report) error {
	var t table.Table
	if r.DroppedLines > 0 {
		t.Row("log:", fmt.Sprintf("%d lines dropped, since nobody read them", r.DroppedLines))
	}
	if r.Relay != nil {
		describeRelay(&t, r.Relay)
	} else {
		describeClient(&t, r)
	}
	for _, other := range r.OtherPeers {
		t.Section("peer:", other.Peer)
		describeClient(&t, other)
	}
	return t.Print(out)
}

func describeClient(t *table.Table, r admin.Report) {
	if r.Interface != "" {
		t.Row("interface:", r.Interface)
	}
	if len(r.OtherPeers) > 0 {
		t.Row("peer:", r.Peer)
	}
	t.Row("state:", string(r.State))
	if r.Selected != "" {
		t.Row("selected:", fmt.Sprintf("%s (%s)", r.Selected, r.Endpoint))
	}
	if r.RoundTripMS > 0 {
		t.Row("round trip:", fmt.Sprintf("%.1f ms", r.RoundTripMS))
	}
	if r.Commits > 1 {
		t.Row("moves:", fmt.Sprint(r.Commits-1))
	}
	if r.Commits > 1 && r.Reason != "" {
		t.Row("last move:", r.Reason)
	}
	t.Row("mtu:", fmt.Sprint(r.MTU))
	t.Row("packets:", fmt.Sprintf("%d dropped, %d oversize", r.Dropped, r.Oversize))
	for _, warning := range r.Warnings {
		t.Row("warning:", warning)
	}

	t.Section("CANDIDATE", "STATE", "NOTE")
	for _, c := range r.Candidates {
		t.Row(c.Name, string(c.State), noteOn(c))
	}
	describePaths(t, r)
	if len(r.Offers) > 0 {
		t.Section("OFFER", "STATE", "NOTE")
	}
	for _, o := range r.Offers {
		t.Row(o.Name, string(o.State), o.Reason)
	}
}

func noteOn(c admin.CandidateReport) string {
	if c.Chained {
		return "in a chain of short flows, since this network cuts long ones"
	}
	return cmp.Or(c.Error, stateNotes[c.State])
}

// describePaths shows what was measured: of a bond's paths by the bond.
func describePaths(t *table.Table, r admin.Report) {
	measured := slices.DeleteFunc(slices.Clone(r.Candidates), func(c admin.CandidateReport) bool {
		return c.Bonded == nil && c.Quality.PathReport == admin.PathReport{}
	})
	if len(measured) > 0 {
		t.Section("PATH", "ROUND TRIP", "UP", "LOST", "DOWN", "LOST", "MTU")
	}
	for _, c := range measured {
		p := cmp.Or(c.Bonded, &c.Quality.PathReport)
		cells := []string{c.Name, "", "", "", fmt.Sprintf("%.1f Mbit/s", p.ReceiveMbit), fmt.Sprintf("%.1f%%", 100*p.ReceiveLoss), ""}
		if p.RoundTripMS > 0 { // so there are probes, which see the way up
			cells[1] = fmt.Sprintf("%.1f ms", p.RoundTripMS)
			cells[2] = fmt.Sprintf("%.1f Mbit/s", p.SendMbit)
			cells[3] = fmt.Sprintf("%.1f%%", 100*p.SendLoss)
		}
		if c.Quality.MTU > 0 {
			cells[6] = fmt.Sprint(c.Quality.MTU)
		}
		t.Row(cells...)
	}
}

func describeRelay(t *table.Table, s *admin.RelayDetails) {
	t.Row("listening:", strings.Join(s.Listeners, ", "))
	if len(s.Offers) > 0 {
		t.Row("offering:", strings.Join(s.Offers, ", "))
	}
	t.Row("clients:", fmt.Sprintf("%d (%d with a secret, %d unanswered by WireGuard)", s.Clients, s.Sessions, s.Unanswered))
	for _, secret := range s.Secrets {
		t.Row("secret:", fmt.Sprintf("%s (%d sessions)", secret.File, secret.Sessions))
	}
	t.Section("COUNTER", "VALUE", "COUNTS")
	for _, c := range s.Counters() {
		t.Row(c.Name, fmt.Sprint(c.Value), c.Help)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Rejected)) {
		t.Row("rejected", fmt.Sprint(s.Rejected[name]), "turned away by "+name)
	}
}
