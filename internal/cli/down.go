package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/tunnel"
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
			return tunnel.Down(cmd.Context(), name, terminal{cmd}, newLogger(cmd, false))
		},
	}
}
