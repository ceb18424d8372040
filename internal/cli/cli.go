// Package cli is the wgmux command. Results go to stdout and logs to stderr.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/edition"
)

// Main runs the command in os.Args, and returns its exit status: 0, 1 for a
// failure, or 2 for bad usage or configuration.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once, unless that is "up"

	root := newRoot()
	started := false
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		started = true
		spoolOutput(cmd)
	}
	cmd, err := root.ExecuteContextC(ctx)
	defer flushOutput(cmd)
	if err == nil {
		return 0
	}
	if !started && !usage.Is(err) { // a complaint about the command or its arguments
		err = usage.Errorf("%s; see %q", strings.Join(strings.Fields(err.Error()), " "), cmd.CommandPath()+" --help")
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "wgmux:", hideKeys(err.Error(), cmd))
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

On the server, run "wgmux init", "wgmux relay" and "wgmux peer add". Paste that
invite into "wgmux up" on a client, or into "wgmux socks", which needs no root.
` + editionHelp,
		Version:       edition.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          unknownCommand,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },

		SuggestionsMinimumDistance: 2,
	}
	root.SetFlagErrorFunc(flagError)
	addGroup(root, "To connect:", upCommand(), downCommand(), socksCommand(), statusCommand(), doctorCommand(), portalCommand())
	addGroup(root, "To run a server:", initCommand(), relayCommand(), peerCommand(), exportCommand(), linkCommand())
	addGroup(root, "To fit it into your own set-up:", proxyCommand(), tunnelCommand(), moduleCommand())
	root.AddCommand(demoCommand(), versionCommand())
	addCompletion(root)
	addHelp(root)
	return root
}
