package console

import (
	"os"

	"golang.org/x/sys/windows"
	"golang.org/x/term"
)

// EnableEscapes asks a console to heed escape sequences, and reports whether it will.
func EnableEscapes(out *os.File) bool {
	handle := windows.Handle(out.Fd())
	var mode uint32
	return windows.GetConsoleMode(handle, &mode) == nil &&
		windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

// ReadHidden reads a line from a terminal without showing it.
func ReadHidden(fd int) ([]byte, error) { return term.ReadPassword(fd) }
