package cli

import (
	"github.com/wgmux/wgmux/internal/cli/table"
	"github.com/wgmux/wgmux/internal/daemon/doctor/inside"
	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
)

func describeChecks(t *table.Table, checks []inside.Check) {
	if len(checks) == 0 {
		return
	}
	t.Section("IN THE TUNNEL", "RESULT")
	for _, c := range checks {
		shown := string(c.Result)
		if c.Result == result.Failed {
			shown = "FAILED"
		}
		t.Row(checkTitle(c), shown, c.Detail)
	}
	for _, c := range checks {
		if len(c.Causes) > 0 {
			t.Section(checkTitle(c) + ":")
		}
		lead := "Likely cause: "
		for _, cause := range c.Causes {
			t.Row("  " + lead + cause.Cause)
			t.Row("  Next: " + cause.Next)
			lead = "Or: "
		}
	}
}

func checkTitle(c inside.Check) string {
	if c.Peer != "" {
		return c.Name + " of " + c.Peer
	}
	return c.Name
}
