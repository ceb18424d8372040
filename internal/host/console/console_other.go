//go:build !windows && !darwin

package console

import (
	"os"

	"golang.org/x/term"
)

// EnableEscapes is true wherever terminals know escape sequences.
func EnableEscapes(*os.File) bool { return true }

// ReadHidden reads a line from a terminal without showing it.
func ReadHidden(fd int) ([]byte, error) { return term.ReadPassword(fd) }
