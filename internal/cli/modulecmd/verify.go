package modulecmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/wasm"
)

func newVerify() *cobra.Command {
	var p policy
	cmd := &cobra.Command{
		Use:   "verify --trust KEY MODULE",
		Short: "Check a module's signature",
		Args:  arguments(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			keys, err := p.keys()
			if err != nil {
				return err
			}
			if len(keys) == 0 {
				return usage.Errorf("give --trust KEY")
			}
			signature, err := wasm.VerifyFile(args[0], keys)
			if err != nil {
				return usage.Errorf("%w", err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", args[0], describe(signature))
			return nil
		},
	}
	p.addTrustFlag(cmd)
	return cmd
}

func describe(s wasm.Signature) string {
	name := s.Name
	if name == "" {
		name = "no name"
	}
	return fmt.Sprintf("%s, version %d, signed by trusted key %s", name, s.Version, s.Key.ID())
}
