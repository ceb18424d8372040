//go:build !linux

package route

import (
	"errors"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/wgdevice"
)

func device(firewall.Endpoint, uint32) (string, error) { return "", errors.ErrUnsupported }

func isWireGuard(name string) bool {
	_, err := wgdevice.Read(name)
	return err == nil
}
