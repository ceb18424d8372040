//go:build small

package cli

import (
	"net/http"
	"net/url"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/edition"
)

const editionHelp = `This small build has no quic://, wasm:// or water://, no metrics, peer, export, socks or demo.`

// Routers are short of memory. The data path makes no garbage, so collecting
// early costs little.
func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
}

func demoCommand() *cobra.Command   { return leftOut("demo") }
func peerCommand() *cobra.Command   { return leftOut("peer") }
func exportCommand() *cobra.Command { return leftOut("export") }
func socksCommand() *cobra.Command  { return leftOut("socks") }
func moduleCommand() *cobra.Command { return leftOut("module") }

// leftOut stands in for a command, whatever its arguments.
func leftOut(name string) *cobra.Command {
	err := edition.LeftOut(`"wgmux ` + name + `"`)
	return &cobra.Command{
		Use: name, Long: err.Error(), Hidden: true, DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error { return usage.Errorf("%w", err) },
	}
}

// notExcluded uses net/http's copy of package httpproxy, which brings no further tables.
func notExcluded(address string) bool {
	via, _ := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: address}})
	return via != nil
}
