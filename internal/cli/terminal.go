package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/cli/table"
	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/multiplexer"
)

// A terminal is the user of a command, as package tunnel sees them.
type terminal struct{ cmd *cobra.Command }

func (t terminal) AskLink(ctx context.Context) (link.Link, string, error) {
	return link.Ask(ctx, os.Stdin, t.cmd.ErrOrStderr())
}

func (terminal) Piped() bool {
	info, err := os.Stdin.Stat()
	return err == nil && (info.Mode().Type() == os.ModeNamedPipe || info.Mode().IsRegular())
}

func (t terminal) Tell(headline string, candidates ...multiplexer.CandidateStatus) {
	out := t.cmd.OutOrStdout()
	fmt.Fprintln(out, headline)
	if len(candidates) == 0 {
		return
	}
	var fates table.Table
	for _, c := range candidates {
		fates.Row("", c.Name, string(c.State), c.Error)
	}
	_ = fates.Print(out) // the tunnel matters more than its story
}

func (t terminal) Note(remark string) { fmt.Fprintln(t.cmd.ErrOrStderr(), remark) }
