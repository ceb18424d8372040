//go:build !linux

package route

import (
	"errors"
	"net"
)

// SetMTU changes an interface's MTU, but only on Linux.
func SetMTU(*net.Interface, int) error { return errors.ErrUnsupported }
