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

// Is reports whether err wraps a result of [Errorf] or [Bad].
func Is(err error) bool { return errors.As(err, new(mistake)) }

// A SettingError is about the value of one setting, so whoever knows where that
// came from can say so. By itself it is no mistake: a port may just be taken.
type SettingError struct {
	Name string // that of the flag, without its dashes
	Err  error
}

func (e *SettingError) Error() string { return "--" + e.Name + ": " + e.Err.Error() }
func (e *SettingError) Unwrap() error { return e.Err }

// Bad is [Errorf] for a mistake in one setting.
func Bad(setting, format string, args ...any) error {
	return mistake{Failed(setting, format, args...)}
}

// Failed is for a setting that is well formed, and that the system has refused.
func Failed(setting, format string, args ...any) error {
	return &SettingError{Name: setting, Err: fmt.Errorf(format, args...)}
}
