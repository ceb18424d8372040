package route

import (
	"fmt"

	"github.com/wgmux/wgmux/firewall"
)

// Device returns the interface by which a packet with the given firewall mark
// would leave. Nothing is sent. Off Linux the error is [errors.ErrUnsupported].
func Device(to firewall.Endpoint, mark uint32) (string, error) {
	name, err := device(to, mark)
	if err != nil {
		return "", fmt.Errorf("find the route to %v: %w", to, err)
	}
	return name, nil
}

// IsWireGuard reports whether an interface exists and is WireGuard, in the
// kernel or in a process.
func IsWireGuard(name string) bool { return name != "" && isWireGuard(name) }
