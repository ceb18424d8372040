package modulecmd

import (
	"cmp"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/offers"
)

// onStore gives cmd --state-dir, and runs it on that folder.
func onStore(cmd *cobra.Command, run func(stateDir string, args []string) error) *cobra.Command {
	stateDir := cmd.Flags().String("state-dir", "", "the `DIR` that the client was given")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *stateDir == "" {
			return usage.Errorf("--state-dir is missing; give the same folder as to the client")
		}
		return run(*stateDir, args)
	}
	return cmd
}

func newList() *cobra.Command {
	cmd := &cobra.Command{Use: "list --state-dir DIR", Short: "Show the offers that a client has stored", Args: cobra.NoArgs}
	return onStore(cmd, func(stateDir string, _ []string) error {
		items, err := offers.List(stateDir)
		w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		defer w.Flush()
		if len(items) > 0 {
			fmt.Fprintln(w, "OFFER\tMODULE\tVERSION\tSIGNER\tSTATE")
		}
		for _, item := range items {
			version := "-"
			state := "stored"
			if item.Module != "" {
				version = fmt.Sprint(item.Version)
			}
			if item.Damaged {
				state = "damaged"
			} else if item.Offer == "" {
				state = "remembered"
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", cmp.Or(item.Offer, "-"), cmp.Or(item.Module, "-"), version, cmp.Or(item.Signer, "-"), state)
		}
		return err
	})
}

func newRemove() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove --state-dir DIR NAME",
		Short: "Delete a stored offer, by its name or its module's",
		Long: `Delete a stored offer, by its name or its module's. Stop the client first. It
takes the offer again if the relay still makes it.`,
		Args: arguments(1),
	}
	forget := cmd.Flags().Bool("forget", false, "also forget the module's version, so that an older one is accepted")
	return onStore(cmd, func(stateDir string, args []string) error {
		found, err := offers.Remove(stateDir, args[0], *forget)
		if err == nil && !found {
			return usage.Errorf(`no stored offer has that name; see "wgmux module list", and give --forget for a remembered version`)
		}
		return err
	})
}
