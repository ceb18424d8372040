//go:build !small

package cli

import (
	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/cli/demo"
	"github.com/wgmux/wgmux/internal/cli/modulecmd"
)

const editionHelp = `"wgmux demo" shows both at work, and needs no root, network or file.`

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Run both ends and a censor in one process",
		Args:  noArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout()) },
	}
}

func moduleCommand() *cobra.Command { return modulecmd.New() }
