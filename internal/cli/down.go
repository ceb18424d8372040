package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/firewall/nftables"
	"github.com/wgmux/wgmux/internal/config/usage"
)

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down [INTERFACE]",
		Short: `Stop "wgmux up", or remove the tunnel and kill switch that a crash left`,
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := strings.Join(args, "")
			if err := checkInterface(name); err != nil {
				return usage.Errorf("INTERFACE: %w", err)
			}
			found, err := takeDown(cmd, name)
			if err != nil && name != "" { // the kill switch stays with its tunnel
				return err
			}
			removed, tablesErr := nftables.Remove(name)
			err = errors.Join(err, tablesErr)
			for _, table := range removed {
				fmt.Fprintln(cmd.OutOrStdout(), "removed nftables table", table)
			}
			if !found && len(removed) == 0 && err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "nothing to remove")
			}
			return err
		},
	}
}
