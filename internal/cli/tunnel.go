package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/tunnel"
)

func tunnelCommand() *cobra.Command {
	var flags clientFlags
	cmd := &cobra.Command{
		Use:   "tunnel --via URL... KEYS INTERFACE",
		Short: "Run wireguard-go over the candidates, with no sidecar",
		Long: `Create INTERFACE and serve it in the foreground, as wireguard-go does. Set it
up with wg(8) and ip(8). Give the peer any Endpoint: that only names it, and
its packets take the candidates.

KEYS is --wireguard NAME|FILE, or --client-key and --server-key. With
--link-file, the link takes the place of --via, --secret-file and --server-key.

` + clientURLHelp,
		Example: "  wgmux tunnel --wireguard wg0.conf --via lwo2://192.0.2.1:4000 wg0",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("give the name of one INTERFACE to create, and repeat a flag for each of its values")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if err := checkInterface(args[0]); err != nil {
					return usage.Errorf("INTERFACE: %w", err)
				}
				flags.given.Interface = args[0]
			}
			if flags.given.Interface == "" {
				return usage.Errorf("INTERFACE is missing; end the command with the name of one to create, as in wg0")
			}
			return flags.run(cmd, tunnel.Device)
		},
	}
	flags.registerLinkFile(cmd)
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.given.Interface, "interface", "", "the interface's `NAME`, in place of the last argument")
	return configurable(cmd)
}
