package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/edition"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  noArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "wgmux", edition.Version()) },
	}
}
