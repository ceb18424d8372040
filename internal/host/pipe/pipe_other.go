//go:build !windows

package pipe

import (
	"context"
	"errors"
	"net"
)

// Name is of use only on Windows.
func Name(path string) string { return nameFor("", path) }

// Listen fails here.
func Listen(string) (net.Listener, error) { return nil, errors.ErrUnsupported }

// Dial fails here.
func Dial(context.Context, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
