//go:build !small

package cli

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wgmux/wgmux/internal/testkit/apirecord"
)

func TestCommandsAndFlagsAreKept(t *testing.T) {
	var present []string
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		present = append(present, cmd.CommandPath())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			present = append(present, cmd.CommandPath()+" --"+f.Name+" "+f.Value.Type())
			if f.Shorthand != "" {
				present = append(present, cmd.CommandPath()+" -"+f.Shorthand+" is --"+f.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(newRoot())
	apirecord.Check(t, "testdata/flags.txt", present)
}
