// Package cli is the wgmux command. Results go to stdout and logs to stderr.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/firewall/nftables"
	"github.com/wgmux/wgmux/internal/edition"
	"github.com/wgmux/wgmux/internal/usage"
)

// Main runs the command in os.Args, and returns its exit status: 0, 1 for a
// failure, or 2 for bad usage or configuration.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	root, started := newRoot(), false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !started && !usage.Is(err) { // a complaint about the command or its arguments
		err = usage.Errorf("%s; see %q", strings.Join(strings.Fields(err.Error()), " "), cmd.CommandPath()+" --help")
	}
	fmt.Fprintln(os.Stderr, "wgmux:", hideKeys(err.Error(), cmd))
	if usage.Is(err) {
		return 2
	}
	return 1
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "wgmux",
		Short: "Keep a WireGuard tunnel working on networks that block it",
		Long: `wgmux keeps an unmodified WireGuard tunnel working on networks that block it.
It races disguised transports, commits to one that carries the tunnel, and
moves when that one is cut.

Run "wgmux init" and then "wgmux relay" on the server, and "wgmux up" on the client.
` + editionHelp,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          unknownCommand,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },

		SuggestionsMinimumDistance: 2,
	}
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(demoCommand(), initCommand(), linkCommand(), upCommand(),
		proxyCommand(), tunnelCommand(), relayCommand(),
		statusCommand(), doctorCommand(), downCommand(), moduleCommand(), versionCommand())
	addCompletion(root)
	addHelp(root)
	return root
}

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down [INTERFACE]",
		Short: `Stop "wgmux up", or remove the tunnel and kill switch that a crash left`,
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := strings.Join(args, "")
			if err := checkInterface("INTERFACE", name); err != nil {
				return err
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

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  noArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "wgmux", version()) },
	}
}

func version() string {
	v := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		v = info.Main.Version
	}
	if edition.Small {
		v += " small"
	}
	return fmt.Sprintf("%s %s %s/%s", v, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
