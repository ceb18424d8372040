package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport/relay"
)

// A report is the output of "status --json". Fields may be added, but never
// renamed or removed.
type report struct {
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
	Name  string            `json:"name"`
	State multiplexer.State `json:"state"`
	Error string            `json:"error,omitempty"`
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
		State: s.State, Selected: s.Selected, RoundTripMS: float64(s.RoundTrip.Microseconds()) / 1000, MTU: s.MTU,
		Commits: s.Commits, Dropped: s.Dropped, Oversize: s.Oversize, Warnings: c.host.warnings(), Offers: c.offers.Status(),
	}
	if s.Selected != "" {
		r.Endpoint = s.Endpoint.String()
	}
	for _, candidate := range s.Candidates {
		r.Candidates = append(r.Candidates, candidateReport(candidate))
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

func statusCommand() *cobra.Command {
	var control string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what a running proxy, tunnel or relay is doing",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := askStatus(cmp.Or(control, defaultControl()))
			if err != nil {
				return err
			}
			if !asJSON {
				return r.print(cmd.OutOrStdout())
			}
			out := json.NewEncoder(cmd.OutOrStdout())
			out.SetIndent("", "  ")
			return out.Encode(r)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&control, "control", "", controlHelp)
	return cmd
}

func (r report) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if s := r.Relay; s != nil {
		fmt.Fprintf(w, "listening:\t%s\n", strings.Join(s.Listeners, ", "))
		if len(s.Offers) > 0 {
			fmt.Fprintf(w, "offering:\t%s\n", strings.Join(s.Offers, ", "))
		}
		fmt.Fprintf(w, "clients:\t%d (%d with the secret, %d unanswered by WireGuard)\n", s.Clients, s.Sessions, s.Unanswered)
		fmt.Fprintf(w, "ignored:\t%d junk, %d replayed, %d for lack of room\n", s.Junk, s.Replayed, s.Refused)
		fmt.Fprintf(w, "WireGuard unreachable:\t%d times\n", s.Unreachable)
		return w.Flush()
	}
	fmt.Fprintf(w, "state:\t%s\n", r.State)
	if r.Selected != "" {
		fmt.Fprintf(w, "selected:\t%s (%s)\n", r.Selected, r.Endpoint)
	}
	if r.RoundTripMS > 0 {
		fmt.Fprintf(w, "round trip:\t%.1f ms\n", r.RoundTripMS)
	}
	fmt.Fprintf(w, "mtu:\t%d\n", r.MTU)
	fmt.Fprintf(w, "packets:\t%d dropped, %d oversize\n", r.Dropped, r.Oversize)
	for _, warning := range r.Warnings {
		fmt.Fprintf(w, "warning:\t%s\n", warning)
	}
	fmt.Fprint(w, "\nCANDIDATE\tSTATE\n")
	for _, c := range r.Candidates {
		fmt.Fprintf(w, "%s\t%s\n", c.Name, strings.TrimSuffix(string(c.State)+": "+c.Error, ": "))
	}
	if len(r.Offers) > 0 {
		fmt.Fprint(w, "\nOFFER\tSTATE\n")
	}
	for _, o := range r.Offers {
		fmt.Fprintf(w, "%s\t%s\n", o.Name, strings.TrimSuffix(string(o.State)+": "+o.Reason, ": "))
	}
	return w.Flush()
}
