//go:build !windows

package resolve

import "os"

func thisSystem() system {
	return system{root: os.DirFS("/"), hostsFile: "etc/hosts", tunnels: liveTunnels}
}
