package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wgmux/wgmux/internal/daemon/server"
)

type relayFlags struct {
	commonFlags
	given server.Settings // those that need no parsing
	mark  string
	check bool

	commandLine []*pflag.Flag // those that the config file has not set
}

func relayCommand() *cobra.Command { return new(relayFlags).command() }

func (f *relayFlags) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "relay --forward ADDR --listen URL... KEYS",
		Short: "Run the server's end, in front of WireGuard",
		Long: `Take disguised packets on each --listen URL, and forward them to the WireGuard
server at --forward, and nowhere else.

KEYS is --wireguard NAME|FILE, or --server-key and, for lwo1, --client-key.

` + urlHelp + `
The host may be left out. TLS takes ?cert=FILE&key=FILE, and site=DIR or
site=URL for what strangers see.

SIGHUP reads --config and the files that it names again: listeners, keys,
secrets, offers and Via lines. Sessions go on, except those of a secret that is gone.`,
		Example: `  wgmux relay --forward 127.0.0.1:51820 --wireguard wg0 --secret-file secret \
      --listen veil://:4000 --listen tcp://:4000`,
		Args: noArgs,
		PreRun: func(cmd *cobra.Command, _ []string) {
			cmd.Flags().Visit(func(flag *pflag.Flag) { f.commandLine = append(f.commandLine, flag) })
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	cmd.Flags().StringVar(&f.given.Forward, "forward", "", "the WireGuard server's `ADDR` (default: the ListenPort of --wireguard, on 127.0.0.1)")
	cmd.Flags().StringArrayVar(&f.given.Listen, "listen", nil, "a `URL` to listen on (repeatable)")
	cmd.Flags().StringArrayVar(&f.given.Offers, "offer", nil, "offer clients this `URL`, as they should dial it; needs a matching --listen (repeatable)")
	cmd.Flags().StringVar(&f.given.AddressKey, "address-key", "", "tell clients of the config's Via lines, signed by the key in this `FILE`")
	f.register(cmd)
	cmd.Flags().IntVar(&f.given.MaxClients, "max-clients", 16384, "serve at most `N` clients; each takes a descriptor")
	cmd.Flags().BoolVar(&f.given.LogClients, "log-clients", false, "log each client's address and key when it comes, moves and goes")
	cmd.Flags().StringVar(&f.mark, "fwmark", "", "mark replies with `N`, to keep them out of the server's own VPN (default: the FwMark of --wireguard)")
	cmd.Flags().BoolVar(&f.check, "check", false, "only test the settings: ports, certificates and pins, and WireGuard's address")
	return configurable(cmd)
}

func (f *relayFlags) settings(cmd *cobra.Command) (s server.Settings, err error) {
	s = f.given
	s.Via = linkURLs(cmd.Flag("config").Value.String())
	if s.Mark, err = parseMark(f.mark); err != nil {
		return s, err
	}
	s.Common, err = f.commonFlags.settings(cmd)
	return s, err
}

func (f *relayFlags) run(cmd *cobra.Command) error {
	s, err := f.settings(cmd)
	if err != nil {
		return err
	}
	if !f.check {
		return server.Run(cmd.Context(), s, func() (server.Settings, error) { return f.reread(cmd) })
	}
	if err := server.Check(cmd.Context(), s); err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "No fault found.")
	return err
}

// reread reads the config file again, under the flags of the command line.
func (f *relayFlags) reread(running *cobra.Command) (server.Settings, error) {
	var fresh relayFlags
	cmd := fresh.command()
	cmd.SetErr(running.ErrOrStderr())
	for _, flag := range f.commandLine {
		for _, value := range flagValues(flag) {
			_ = cmd.Flags().Set(flag.Name, value) // it took this value before
		}
	}
	file, err := applyConfig(cmd)
	explain := func(err error) error { return errors.New(hideKeys(file.locate(err).Error(), cmd)) }
	if err != nil {
		return server.Settings{}, explain(err)
	}
	s, err := fresh.settings(cmd)
	if err != nil {
		return server.Settings{}, explain(err)
	}
	s.Explain = explain
	return s, nil
}
