//go:build small

package cli

import (
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/edition"
)

const editionHelp = `This small build has no quic://, wasm:// or water://, no metrics, QR codes or demo.`

// Routers are short of memory. The data path makes no garbage, so collecting
// early costs little.
func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
}

func demoCommand() *cobra.Command   { return leftOut("demo") }
func moduleCommand() *cobra.Command { return leftOut("module") }

// leftOut stands in for a command, whatever its arguments.
func leftOut(name string) *cobra.Command {
	err := edition.LeftOut(`"wgmux ` + name + `"`)
	return &cobra.Command{
		Use: name, Long: err.Error(), Hidden: true, DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error { return usage.Errorf("%w", err) },
	}
}

// notExcluded ignores NO_PROXY, whose library would link IDNA's tables.
func notExcluded(string) bool { return true }
