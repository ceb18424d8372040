// Command wgmux keeps a WireGuard tunnel working on networks that block it.
// Run "wgmux help" for its commands, or "wgmux demo" to see it work.
package main

import (
	"os"

	"github.com/wgmux/wgmux/internal/cli"
)

func main() { os.Exit(cli.Main()) }
