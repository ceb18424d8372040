// Package usage marks the errors that a user mends by changing the command
// line or a configuration. The command exits with status 2 on those.
package usage

import (
	"errors"
	"fmt"
)

type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

// Errorf is [fmt.Errorf] for bad usage or configuration.
func Errorf(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// Is reports whether err wraps a result of Errorf.
func Is(err error) bool { return errors.As(err, new(mistake)) }
