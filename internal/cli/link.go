package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/transport"
)

type linkFlags struct {
	commonFlags
	via        []string
	listen     []string // the relay's
	addressKey string
}

func linkCommand() *cobra.Command { return new(linkFlags).command() }

func (f *linkFlags) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "link NAME|FILE",
		Short: "Print a relay's link again",
		Long: `Print the link of the relay whose config is FILE, or ` + daemon.ConfigDir + `/NAME.conf.
The URLs are the Via lines under [Link]. The keys and the
first secret are those under [Relay].`,
		Example:     "  wgmux link wg0",
		Args:        cobra.MaximumNArgs(1),
		Annotations: map[string]string{borrows: "relay"},
		RunE:        func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.register(cmd)
	cmd.Flags().StringArrayVar(&f.listen, "listen", nil, "")
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"wireguard", "server-key", "secret-file", "trust"}, flag.Name)
	})
	cmd.Flags().StringArrayVar(&f.via, "via", nil, "a `URL` for clients to dial (repeatable, in order of preference)")
	cmd.Flags().StringVar(&f.addressKey, "address-key", "", "have clients take new addresses that are signed by the key in this `FILE`")
	run := configurable(cmd).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			if cmd.Flags().Changed("config") {
				return usage.Errorf("--config and the argument both name the config; give one of them")
			}
			path := args[0]
			if filepath.Base(path) == path && filepath.Ext(path) != ".conf" {
				path = filepath.Join(daemon.ConfigDir, path+".conf")
			}
			_ = cmd.Flags().Set("config", path) // takes any text
		}
		return run(cmd, args)
	}
	return cmd
}

func (f *linkFlags) run(cmd *cobra.Command) error {
	l, err := f.link(cmd)
	if err != nil {
		return err
	}
	text, err := l.Encode()
	if err != nil {
		return usage.Bad("via", "%w", err)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}

func (f *linkFlags) link(cmd *cobra.Command) (l link.Link, _ error) {
	if len(f.via) == 0 {
		return l, usage.Errorf(`no URL for clients; name a config that has Via lines under [Link], as in "wgmux link wg0", or give --via`)
	}
	s, err := f.settings(cmd)
	if err != nil {
		return l, err
	}
	s.SecretFiles = s.SecretFiles[:min(len(s.SecretFiles), 1)] // the rest are on their way out
	if s.ServerKey != (transport.Key{}) {
		s.WireGuard = "" // it has nothing more to give, and may be down
	}
	env, wg, err := s.Load()
	if err != nil {
		return l, err
	}
	defer env.Close()
	if wg != nil {
		env.ServerKey = wg.PublicKey
	}
	via, err := config.InlineHellos(f.via)
	if err != nil {
		return l, usage.Bad("via", "%w", err)
	}
	l = link.Link{Via: via, Secret: env.Secret, ServerKey: env.ServerKey}
	if f.addressKey != "" {
		private, err := daemon.ReadAddressKey(f.addressKey, env)
		if err != nil {
			return l, err
		}
		l.AddressKey = offers.AddressKey(private)
	}
	for _, key := range env.Modules.Trust {
		l.Trust = append(l.Trust, key.String())
	}
	if err := l.Check(); err != nil {
		return l, usage.Bad("via", "%w", err)
	}
	// A mistake is better found here than by every client.
	env.ClientKeys = []transport.Key{{1}}
	if _, err := env.Candidates(f.via); err != nil {
		return l, usage.Bad("via", "%w", err)
	}
	for _, stale := range config.StalePins(f.via, f.listen) {
		s.Logger.Warn(stale.Error())
	}
	return l, nil
}

// linkURLs returns the Via lines that "wgmux link" would take from a config file.
func linkURLs(path string) []string {
	// A pipe cannot be read twice.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	cmd := linkCommand()
	_ = cmd.Flags().Set("config", path) // takes any text
	if _, err := applyConfig(cmd); err != nil {
		return nil // a relay needs no [Link], so a mistake there stops none
	}
	return flagValues(cmd.Flag("via"))
}
