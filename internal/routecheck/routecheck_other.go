//go:build !linux

package routecheck

import (
	"errors"

	"golang.zx2c4.com/wireguard/wgctrl"

	"github.com/wgmux/wgmux/firewall"
)

func device(firewall.Endpoint, uint32) (string, error) { return "", errors.ErrUnsupported }

func isWireGuard(name string) bool {
	client, err := wgctrl.New()
	if err != nil {
		return false
	}
	defer client.Close()
	_, err = client.Device(name)
	return err == nil
}
