// Package demo runs two real WireGuard devices, a relay and a censor in one
// process, on loopback, and tells what happens.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/wgmux/wgmux/internal/cli/demo/censor"
)

const (
	chunk    = 4 << 10
	chunks   = 2048
	slowRate = 32_000 // bytes a second
	// patience is for each chunk, so that a busy machine only takes longer.
	patience = 30 * time.Second
)

var errStalled = fmt.Errorf("nothing crossed for %v", patience)

// Run fails unless a whole transfer crosses the tunnel, across a cut and a slowing.
func Run(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(patience, func() { cancel(errStalled) })
	defer stall.Stop()
	w := &world{censors: map[string]*censor.Censor{}}
	defer func() {
		for _, f := range slices.Backward(w.closers) {
			f()
		}
	}()
	if err := w.build(); err != nil {
		return err
	}

	fmt.Fprint(out, "Two WireGuard peers, and a censor that drops WireGuard and blocks lwo1's port.\n\n")
	start := time.Now()
	echo, err := w.client.DialEcho(ctx, w.server)
	if err != nil {
		w.show(out)
		return cmp.Or(context.Cause(ctx), err)
	}
	first := w.mux.Status().Selected
	fmt.Fprintf(out, "Connected over %s after %d ms.\n", first, time.Since(start).Milliseconds())
	w.show(out)

	var cut time.Time
	for i := range chunks {
		if i == chunks/2 {
			fmt.Fprintf(out, "%d MiB into a TCP transfer, the censor cuts %s.\n", i*chunk>>20, first)
			w.censors[first].Set(censor.Everything)
			cut = time.Now()
		}
		stall.Reset(patience)
		if err := echo.Exchange(chunk); err != nil {
			w.show(out)
			return fmt.Errorf("the transfer stopped: %w", cmp.Or(context.Cause(ctx), err))
		}
	}
	fmt.Fprintf(out, "Moved to %s after %d ms, and the same TCP connection went on.\n",
		w.mux.Status().Selected, w.moved.Load().Sub(cut).Milliseconds())
	w.show(out)

	second := w.mux.Status().Selected
	fmt.Fprintf(out, "Now the censor slows %s to %d kbit/s. It still answers.\n", second, slowRate*8/1000)
	w.censors[second].Set(censor.Slow(slowRate))
	slowed := time.Now()
	stall.Reset(2 * patience)
	for w.mux.Status().Selected == second {
		if err := echo.Exchange(chunk); err != nil {
			w.show(out)
			return fmt.Errorf("the tunnel did not move: %w", cmp.Or(context.Cause(ctx), err))
		}
	}
	status := w.mux.Status()
	fmt.Fprintf(out, "Moved to %s after %.1f s: %s.\n", status.Selected, w.moved.Load().Sub(slowed).Seconds(), status.Reason)
	w.show(out)
	fmt.Fprintf(out, "Over %d MiB crossed the tunnel each way, intact.\n", chunks*chunk>>20)
	return nil
}

func (w *world) show(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, c := range w.mux.Status().Candidates {
		seen := w.censors[c.Name]
		fmt.Fprintf(table, "  %s\t%s\tcensor passed %d, dropped %d\n", c.Name, c.State, seen.Passed.Load(), seen.Dropped.Load())
	}
	table.Flush()
	fmt.Fprintln(out)
}
