package modulecmd

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"aead.dev/minisign"
	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/wasm/meter"
	"github.com/wgmux/wgmux/internal/wasm/modfile"
	"github.com/wgmux/wgmux/wasm"
)

func newInspect() *cobra.Command {
	var p policy
	cmd := &cobra.Command{
		Use:   "inspect [--trust KEY] MODULE",
		Short: "Show a module's hash, signature and imports, without running it",
		Args:  arguments(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			keys, err := p.keys()
			if err != nil {
				return err
			}
			return inspect(cmd, args[0], keys)
		},
	}
	p.addTrustFlag(cmd)
	return cmd
}

func inspect(cmd *cobra.Command, path string, keys []wasm.TrustKey) error {
	code, err := os.ReadFile(path)
	if err != nil {
		return usage.Errorf("%w", err)
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "size       %d bytes\nsha256     %x\n", len(code), sha256.Sum256(code))
	fmt.Fprintf(out, "signature  %s\n", signatureState(path, keys))
	imports, err := meter.Imports(code)
	if err != nil {
		return usage.Errorf("module %s: %w", path, err)
	}
	if len(imports) == 0 {
		imports = []string{"none"}
	}
	fmt.Fprintf(out, "imports    %s\n", strings.Join(imports, "\n           "))
	return nil
}

func signatureState(path string, keys []wasm.TrustKey) string {
	verified, err := wasm.VerifyFile(path, keys)
	if err == nil {
		return describe(verified)
	}
	if claimed, unreadable := minisign.SignatureFromFile(path + modfile.SignatureSuffix); unreadable == nil && len(keys) == 0 {
		return fmt.Sprintf("not checked without --trust; it claims key %016X and %.100q", claimed.KeyID, claimed.TrustedComment)
	}
	return strings.TrimPrefix(err.Error(), "module "+path+": ")
}
