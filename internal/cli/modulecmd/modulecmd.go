// Package modulecmd is "wgmux module": the tools of a module's author, and the
// store of what a relay has offered.
package modulecmd

import (
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/wasm"
)

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "module",
		Short: "Sign, check and test WebAssembly modules; show and edit stored offers",
		Args:  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usage.Errorf("unknown command %q; see %s --help", args[0], cmd.CommandPath())
			}
			return cmd.Help()
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usage.Errorf("%w", err) })
	cmd.AddCommand(newKeygen(), newSign(), newVerify(), newInspect(), newTest(), newList(), newRemove())
	return cmd
}

// arguments accepts from one to most arguments.
func arguments(most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) > most {
			return usage.Errorf("usage: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		}
		return nil
	}
}

// A policy is the flags that say which modules may run.
type policy struct {
	trust         []string
	allowUnsigned bool
}

func (p *policy) addTrustFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&p.trust, "trust", nil, "accept modules signed by this minisign public `KEY`, or .pub file; may be repeated")
}

func (p *policy) keys() ([]wasm.TrustKey, error) {
	var keys []wasm.TrustKey
	for _, s := range p.trust {
		key, err := config.ParseTrustKey(s)
		if err != nil {
			return nil, usage.Bad("trust", "%w", err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func logger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
