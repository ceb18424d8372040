//go:build !linux

package relay

import (
	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/session/control"
)

// ownSource does nothing, since only Linux gives loopback all of 127.0.0.0/8.
func ownSource(string, control.Anchor) bypass.Hook { return nil }
