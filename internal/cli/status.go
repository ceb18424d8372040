package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/host/console"
)

const watchInterval = 500 * time.Millisecond

func statusCommand() *cobra.Command {
	var control string
	var asJSON, watch bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what a running client or relay is doing",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path := admin.SocketPath(control)
			out := cmd.OutOrStdout()
			r, err := admin.AskStatus(cmd.Context(), path)
			switch {
			case err != nil:
				return err
			case watch:
				w := watcher{out: out, errors: cmd.ErrOrStderr(), asJSON: asJSON, redraw: !asJSON && canRedraw(out)}
				return w.watch(cmd.Context(), path, r)
			case asJSON:
				return printJSON(out, r)
			}
			return printStatus(out, r)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "show each change, until interrupted")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON; with --watch, one object a line")
	cmd.Flags().StringVar(&control, "control", "", controlHelp)
	return cmd
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func canRedraw(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && console.EnableEscapes(file)
}

// A watcher shows each change of a status, and outlasts a restart of the process.
type watcher struct {
	out, errors    io.Writer
	asJSON, redraw bool
	last           string
}

func (w *watcher) watch(ctx context.Context, path string, r admin.Report) error {
	var failure error
	for ctx.Err() == nil {
		if err := w.show(r, failure); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(watchInterval):
			r, failure = admin.AskStatus(ctx, path)
		}
	}
	return nil
}

func (w *watcher) show(r admin.Report, failure error) (err error) {
	var text bytes.Buffer
	out := w.out
	switch {
	case failure != nil:
		out = w.errors
		fmt.Fprintln(&text, "wgmux:", failure)
	case w.asJSON:
		err = json.NewEncoder(&text).Encode(r)
	default:
		err = printStatus(&text, r)
	}
	if err != nil || text.String() == w.last {
		return err
	}
	w.last = text.String()
	const (
		home       = "\x1b[H"
		eraseBelow = "\x1b[J"
	)
	switch now := time.Now().Format(time.TimeOnly); {
	case w.asJSON:
		_, err = text.WriteTo(out)
	case w.redraw:
		_, err = fmt.Fprintf(out, "%slast change at %s\n%s", home+eraseBelow, now, &text)
	default:
		_, err = fmt.Fprintf(out, "-- %s\n%s\n", now, &text)
	}
	return err
}
