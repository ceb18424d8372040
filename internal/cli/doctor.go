package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/doctor"
	"github.com/wgmux/wgmux/internal/usage"
)

type doctorFlags struct {
	clientFlags
	asJSON bool
}

func doctorCommand() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor [WGCONF]",
		Short: "Find how far each candidate gets, and why no further",
		Long: `Test each candidate's name, connection, TLS, WireGuard's answer and sustained
data, and give the likely cause of a failure and the next step.

If a client is running, it makes the tests, on its own candidates. Otherwise
give the flags or the --config that a client would get.

Only while the tunnel is down, it makes handshakes with the private key of
WGCONF, a WireGuard interface or config file. The default is --wireguard.

The exit status is 1 unless some candidate was shown to work.`,
		Example: `  wgmux doctor
  wgmux doctor --secret-file secret --via veil://192.0.2.1:4000 wg0`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				f.wireguard = args[0]
			}
			return f.run(cmd)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	f.register(cmd)
	flags.StringVar(&f.tunnel, "interface", "", "the WireGuard interface's `NAME`, if WGCONF does not give it")
	// These mean nothing here, but a client's flags and file work as they are.
	flags.String("listen", "", "")
	for _, name := range []string{"listen", "kill-switch", "allow-lan", "metrics", "stagger", "offer-host"} {
		flags.Lookup(name).Hidden = true
	}
	cmd.Annotations = map[string]string{otherSections: "proxy tunnel"}
	return configurable(cmd)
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
		err = report.Print(cmd.OutOrStdout())
	}
	if err == nil && !report.Works {
		err = errors.New("no candidate was shown to work")
	}
	return err
}

func (f *doctorFlags) examine(cmd *cobra.Command) (none doctor.Report, err error) {
	ctx, path := cmd.Context(), cmp.Or(f.control, defaultControl())
	status, err := askStatus(ctx, path)
	switch {
	case err == nil && status.Relay == nil:
		announce(cmd, "through the client that runs at "+path)
		if len(f.via) > 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "It tests its own. To test those given here, name a --control at which none runs.")
		}
		query := url.Values{"wireguard": {absolute(f.wireguard)}}
		return ask[doctor.Report](ctx, path, http.MethodPost, "/doctor?"+query.Encode())
	case err != nil && !errors.Is(err, errNobody):
		return none, err
	case len(f.via) > 0:
		return f.examineAlone(ctx, cmd)
	case err == nil:
		return none, usage.Errorf(`a relay runs at %s; run "wgmux doctor" on the client, and "wgmux status" here`, path)
	}
	return none, usage.Errorf("no client runs at %s; name its socket with --control, or give its --config or its flags", path)
}

func announce(cmd *cobra.Command, how string) {
	fmt.Fprintf(cmd.ErrOrStderr(), "Testing the candidates %s. A blocked one takes about 10 s at most.\n", how)
}

// absolute prepares a --wireguard for a process with another working folder.
func absolute(nameOrPath string) string {
	if info, err := os.Stat(nameOrPath); err == nil && !info.IsDir() {
		if path, err := filepath.Abs(nameOrPath); err == nil {
			return path
		}
	}
	return nameOrPath
}

func (f *doctorFlags) examineAlone(ctx context.Context, cmd *cobra.Command) (none doctor.Report, err error) {
	f.killSwitch, f.allowLAN = false, false
	c, err := f.newClient(cmd)
	if err != nil {
		return none, err
	}
	defer c.Close()
	defer c.offers.Close()
	c.host.log = slog.New(slog.DiscardHandler) // the report has its warnings
	if err := c.host.open(ctx); err != nil {
		return none, err
	}
	announce(cmd, "from here, as no client is running")
	report, err := c.examine(ctx, f.wireguard)
	return report, c.host.close(err)
}
