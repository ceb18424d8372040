package modulecmd

import (
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/wasm"
)

type tester struct {
	policy
	duration time.Duration
}

func newTest() *cobra.Command {
	var t tester
	cmd := &cobra.Command{
		Use:   "test (--trust KEY | --allow-unsigned) MODULE [SETTING=VALUE]...",
		Short: "Run a module against itself, and report correctness, overhead and speed",
		Long:  "Run a module as a client and as a relay, on loopback and with all limits on.\nThe settings are those of its URL.",
		Args:  arguments(64),
		RunE:  func(cmd *cobra.Command, args []string) error { return t.run(cmd, args[0], args[1:]) },
	}
	t.addTrustFlag(cmd)
	cmd.Flags().BoolVar(&t.allowUnsigned, "allow-unsigned", false, "run the module whatever its signature, for development")
	cmd.Flags().DurationVar(&t.duration, "duration", 300*time.Millisecond, "how long each measurement of speed takes")
	return cmd
}

func (t *tester) run(cmd *cobra.Command, path string, settings []string) error {
	config := url.Values{}
	for i, setting := range settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return usage.Errorf("setting %d has no =", i+1) // not quoted: it may be a password
		}
		config.Add(key, value)
	}
	keys, err := t.keys()
	if err != nil {
		return err
	}
	m, err := wasm.Load(path, wasm.Options{Trust: keys, AllowUnsigned: t.allowUnsigned, Logger: logger(cmd)})
	if err != nil {
		return usage.Errorf("%w", err)
	}
	defer m.Close()
	candidate, err := m.Candidate("", config)
	if err != nil {
		return usage.Errorf("%w", err)
	}
	module := subject{candidate, func(address string) (transport.Listener, error) { return m.Listen(address, config) }}
	if err := checkCorrectness(cmd.Context(), cmd.OutOrStdout(), module); err != nil {
		return err
	}
	return t.compareSpeed(cmd, module)
}

func (t *tester) compareSpeed(cmd *cobra.Command, module subject) error {
	plain := subject{transport.UDP(""), transport.ListenUDP}
	var ours, theirs speed
	var err error
	if ours, err = measure(cmd.Context(), module, t.duration); err == nil {
		theirs, err = measure(cmd.Context(), plain, t.duration)
	}
	if err != nil {
		return fmt.Errorf("measuring speed: %w", err)
	}
	out := cmd.OutOrStdout()
	report(out, "", "round trip", "%.1f us; plain UDP takes %.1f us", ours.roundTrip*1e6, theirs.roundTrip*1e6)
	report(out, "", "throughput", "%.0f Mbit/s each way at %d bytes, %.0f%% of plain UDP", ours.bits/1e6, speedSize, 100*ours.bits/theirs.bits)
	return nil
}

func report(out io.Writer, verdict, name, format string, args ...any) {
	fmt.Fprintf(out, "%-5s %-11s %s\n", verdict, name, fmt.Sprintf(format, args...))
}
