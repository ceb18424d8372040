package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/daemon/doctor/inside"
	"github.com/wgmux/wgmux/internal/daemon/tunnel"
)

type doctorFlags struct {
	clientFlags
	asJSON, rank bool
}

func doctorCommand() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor [WGCONF]",
		Short: "Find how far each candidate gets, and why no further",
		Long: `Test each candidate's name, connection, TLS, WireGuard's answer and sustained
data. Then follow data through the tunnel: to the server, past it, to DNS, and
at full size. Give the likely cause of a failure and the next step.

If a client is running, it makes the tests, on its own candidates. Otherwise
the doctor takes the link that "wgmux up" or "socks" stored, or the flags or
--config that a client would get.

Only while the tunnel is down, it makes handshakes with the private key of
WGCONF, a WireGuard interface or config file. The default is --wireguard.

The exit status is 1 unless some candidate was shown to work, and no check in
the tunnel failed.`,
		Example: `  wgmux doctor wg0
  wgmux doctor --secret-file secret --via veil://192.0.2.1:4000 wg0`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	flags.BoolVar(&f.rank, "rank", false, "also rank the candidates by a load test, of up to 4 MiB each way for each")
	flags.Var((*paths)(&f.given.LinkFiles), "link-file", "the `FILE` that has a peer's link (repeatable; default: "+daemon.ConfigDir+"/NAME.link)")
	f.register(cmd)
	flags.StringVar(&f.given.Interface, "interface", "", "the WireGuard interface's `NAME`, if WGCONF does not give it")
	// These mean nothing here, but a client's flags and file work as they are.
	flags.String("listen", "", "")
	flags.String("auth-file", "", "")
	flags.StringArray("forward", nil, "")
	for _, name := range []string{"listen", "auth-file", "forward", "kill-switch", "allow-lan", "metrics", "stagger", "metered", "offer-host"} {
		flags.Lookup(name).Hidden = true
	}
	cmd.Annotations = map[string]string{otherSections: "up proxy tunnel socks"}
	return namesTunnel(cmd)
}

func (f *doctorFlags) run(cmd *cobra.Command) error {
	report, err := f.examine(cmd)
	switch {
	case cmd.Context().Err() != nil:
		return errors.New("interrupted")
	case err != nil:
		return err
	case f.asJSON:
		err = printJSON(cmd.OutOrStdout(), report)
	default:
		err = printFindings(cmd.OutOrStdout(), report)
	}
	switch {
	case err != nil || report.Works:
		return err
	case inside.AnyFailed(report.Tunnel):
		return errors.New("handshakes pass, but a check in the tunnel failed")
	}
	return errors.New("no candidate was shown to work")
}

func (f *doctorFlags) examine(cmd *cobra.Command) (doctor.Report, error) {
	f.given.Common = f.Common
	f.given.UseUserLink()
	described := f.given
	return doctor.Run(cmd.Context(), doctor.Settings{
		Control:   described.Control,
		WireGuard: described.WireGuard,
		Interface: described.Interface,
		Rank:      f.rank,
		HasURLs:   len(described.Via) > 0,
		LinkPaths: described.LinkPaths(),
		Note:      terminal{cmd}.Note,
		// A running client has settings of its own, so only this needs the rest.
		Alone: func(ctx context.Context, starting func()) (doctor.Report, error) {
			s, err := f.settings(cmd)
			if err != nil {
				return doctor.Report{}, err
			}
			return tunnel.Examine(ctx, s, f.rank, starting)
		},
	})
}
