//go:build !windows && !darwin

package uplink

import "errors"

// Adapters fails unless [Binds].
func Adapters() ([]Adapter, error) { return nil, errors.ErrUnsupported }
