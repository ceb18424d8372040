//go:build !linux

package relay

import "github.com/wgmux/wgmux/bypass"

// ownSource does nothing, since only Linux gives loopback all of 127.0.0.0/8.
func ownSource(string) bypass.Hook { return nil }
