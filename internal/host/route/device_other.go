//go:build !linux

package route

import (
	"errors"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/wgdevice"
)

func device(firewall.Endpoint, uint32) (string, error) { return "", errors.ErrUnsupported }

// LeadsOut is always true here.
func LeadsOut(firewall.Endpoint, uint32, string) bool { return true }

func isWireGuard(name string) bool {
	_, err := wgdevice.Read(name)
	return err == nil
}
