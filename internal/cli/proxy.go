package cli

import (
	"cmp"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/tunnel"
)

func proxyCommand() *cobra.Command {
	var flags clientFlags
	var listen string
	var printConfig bool
	cmd := &cobra.Command{
		Use:   "proxy --listen ADDR --via URL... KEYS",
		Short: "Run a loopback sidecar for kernel WireGuard",
		Long: `Run a sidecar for any WireGuard client. Set the peer's Endpoint to the --listen
address, and the interface's MTU to the one that the sidecar logs.

KEYS is --wireguard NAME|FILE, or --client-key and --server-key. With
--link-file, the link takes the place of --via, --secret-file and --server-key.

` + clientURLHelp,
		Example: `  wgmux proxy --listen 127.0.0.1:51821 --wireguard wg0 --secret-file secret \
      --via veil://192.0.2.1:4000 --via tcp://192.0.2.1:4000`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if listen == "" {
				return usage.Errorf("--listen is missing; give the address for WireGuard's Endpoint, as in 127.0.0.1:51821")
			}
			host, port, err := config.SplitAddress(listen, "")
			if err != nil {
				return usage.Bad("listen", "%w", err)
			}
			flags.given.Listen = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
			if printConfig {
				return printAppConfig(cmd, &flags)
			}
			return flags.run(cmd, tunnel.Sidecar)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "the `ADDR` for WireGuard's Endpoint; without a host, on 127.0.0.1")
	cmd.Flags().BoolVar(&printConfig, "print-config", false, "print the config for the WireGuard app, with its private key, and exit (Windows, macOS)")
	flags.registerLinkFile(cmd)
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.given.Interface, "interface", "", "the WireGuard interface's `NAME`, if --wireguard does not give it")
	return configurable(cmd)
}

func printAppConfig(cmd *cobra.Command, flags *clientFlags) error {
	s, err := flags.settings(cmd)
	if err != nil {
		return err
	}
	text, err := tunnel.AppConfig(s)
	if err != nil {
		return err
	}
	return printPrivate(os.Stdout, text) // a daemon's own output may drop lines
}
