package console

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	maxLine   = 64 << 10
	endOfText = 4 // Ctrl-D
)

// EnableEscapes is true wherever terminals know escape sequences.
func EnableEscapes(*os.File) bool { return true }

// ReadHidden reads a line from a terminal without showing it. It turns the kernel's
// line editing off, which takes only 1,024 bytes: fewer than an invite may have.
func ReadHidden(fd int) (line []byte, err error) {
	before, err := unix.IoctlGetTermios(fd, unix.TIOCGETA)
	if err != nil {
		return nil, err
	}
	direct := *before
	direct.Lflag &^= unix.ECHO | unix.ICANON
	direct.Cc[unix.VMIN] = 1
	direct.Cc[unix.VTIME] = 0
	if err := unix.IoctlSetTermios(fd, unix.TIOCSETA, &direct); err != nil {
		return nil, err
	}
	defer func() { _ = unix.IoctlSetTermios(fd, unix.TIOCSETA, before) }() // the terminal may be gone
	key := make([]byte, 1)
	for len(line) < maxLine {
		switch n, err := unix.Read(fd, key); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return line, err
		case n == 0 || key[0] == endOfText:
			return line, io.EOF
		case key[0] == '\n' || key[0] == '\r':
			return line, nil
		case key[0] == before.Cc[unix.VERASE]:
			line = line[:max(len(line)-1, 0)]
		default:
			line = append(line, key[0])
		}
	}
	return line, io.ErrShortBuffer
}
