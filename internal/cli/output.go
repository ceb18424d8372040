package cli

import (
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/host/spool"
)

// daemons are the commands whose work matters more than their output.
var daemons = []string{"up", "proxy", "tunnel", "relay", "socks"}

// spoolOutput lets a daemon go on if its output is stuck or closed.
func spoolOutput(cmd *cobra.Command) {
	if !slices.Contains(daemons, cmd.Name()) {
		return
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // hooks would inherit Ignore
	cmd.SetOut(spool.New(os.Stdout))
	cmd.SetErr(spool.New(os.Stderr))
}

func spools(cmd *cobra.Command) (all []*spool.Writer) {
	for _, out := range []io.Writer{cmd.OutOrStdout(), cmd.ErrOrStderr()} {
		if w, ok := out.(*spool.Writer); ok {
			all = append(all, w)
		}
	}
	return all
}

func flushOutput(cmd *cobra.Command) {
	for _, w := range spools(cmd) {
		w.Flush(time.Second)
	}
}

func droppedLines(cmd *cobra.Command) (lines uint64) {
	for _, w := range spools(cmd) {
		lines += w.Dropped()
	}
	return lines
}
