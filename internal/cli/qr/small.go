//go:build small

package qr

import "errors"

// A Code is never made in this build.
type Code struct{}

// New fails.
func New(string) (Code, error) { return Code{}, errors.ErrUnsupported }

// PNG fails.
func (Code) PNG() ([]byte, error) { return nil, errors.ErrUnsupported }

// Columns is zero.
func (Code) Columns() int { return 0 }

// Text is empty.
func (Code) Text(bool) string { return "" }
