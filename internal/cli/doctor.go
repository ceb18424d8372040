package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

type doctorFlags struct {
	upFlags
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
the doctor takes the link that "wgmux up" stored for WGCONF, or the flags or
--config that a client would get.

Only while the tunnel is down, it makes handshakes with the private key of
WGCONF, a WireGuard interface or config file. The default is --wireguard.

The exit status is 1 unless some candidate was shown to work.`,
		Example: `  wgmux doctor wg0
  wgmux doctor --secret-file secret --via veil://192.0.2.1:4000 wg0`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	flags.StringVar(&f.linkFile, "link-file", "", "the `FILE` that has the link (default: "+configDir+"/NAME.link)")
	f.register(cmd)
	flags.StringVar(&f.tunnel, "interface", "", "the WireGuard interface's `NAME`, if WGCONF does not give it")
	// These mean nothing here, but a client's flags and file work as they are.
	flags.String("listen", "", "")
	for _, name := range []string{"listen", "kill-switch", "allow-lan", "metrics", "stagger", "offer-host"} {
		flags.Lookup(name).Hidden = true
	}
	cmd.Annotations = map[string]string{otherSections: "up proxy tunnel"}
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
	case err != nil && !errors.Is(err, errNobody):
		return none, err
	case f.hasCandidates() && (err != nil || status.Relay != nil || f.isAnother(status.Interface)):
		return f.examineAlone(ctx, cmd)
	case err != nil:
		return none, usage.Errorf("no client runs at %s; name its socket with --control, or give a WGCONF that has a stored link, or a client's flags", path)
	case status.Relay != nil:
		return none, usage.Errorf(`a relay runs at %s; run "wgmux doctor" on the client, and "wgmux status" here`, path)
	case f.isAnother(status.Interface):
		return none, usage.Errorf("the client at %s is that of %s, and there is no link in %s; name the right socket with --control",
			path, status.Interface, f.linkOf(wgconf.NameOf(f.wireguard)))
	}
	announce(cmd, fmt.Sprintf("of %s, which runs at %s", cmp.Or(status.Interface, "the client"), path))
	if len(f.via) > 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "To test the URLs given here instead, name a --control at which no client runs.")
	}
	query := url.Values{"wireguard": {absolute(f.wireguard)}}
	return ask[doctor.Report](ctx, path, http.MethodPost, "/doctor?"+query.Encode())
}

// hasCandidates counts a link that cannot be read, so that the reason is shown.
func (f *doctorFlags) hasCandidates() bool {
	_, err := os.Stat(f.linkOf(wgconf.NameOf(f.wireguard)))
	return len(f.via) > 0 || f.wireguard != "" && !errors.Is(err, fs.ErrNotExist)
}

// isAnother reports whether the default socket is taken by another tunnel than the one named.
func (f *doctorFlags) isAnother(running string) bool {
	return f.control == "" && f.wireguard != "" && running != "" && running != cmp.Or(f.tunnel, wgconf.NameOf(f.wireguard))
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
	if len(f.via) == 0 {
		if err := f.useStoredLink(cmd); err != nil {
			return none, err
		}
	}
	if f.stateDir == "" && f.wireguard != "" {
		dir := filepath.Join(stateRoot, cmp.Or(f.tunnel, wgconf.NameOf(f.wireguard)))
		if _, err := os.Stat(dir); err == nil { // "wgmux up" has made it
			f.stateDir = dir
		}
	}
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
	c.offers.Load()
	announce(cmd, "from here, without a running client")
	report, err := c.examine(ctx, f.wireguard)
	return report, c.host.close(err)
}

func (f *doctorFlags) useStoredLink(cmd *cobra.Command) error {
	file, err := f.open()
	if errors.Is(err, errNotRoot) {
		return errors.New("reading WireGuard's config needs root; run this with sudo")
	} else if err != nil {
		return err
	}
	// If "wgmux up" has made the interface, the mark is not in the file.
	if live, err := wgconf.Load(f.tunnel); err == nil && live.Path == "" && live.FwMark != 0 {
		f.mark = cmp.Or(f.mark, fmt.Sprint(live.FwMark))
	}
	return f.useLink(cmd, file.Config)
}
