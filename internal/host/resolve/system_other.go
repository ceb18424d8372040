//go:build !windows

package resolve

import (
	"os"
	"runtime"
)

func thisSystem() system {
	return system{root: os.DirFS("/"), hostsFile: "etc/hosts", tunnels: liveTunnels, hidesTunnels: runtime.GOOS == "darwin"}
}
