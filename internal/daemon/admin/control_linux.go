package admin

import "syscall"

// bornPrivate sets the mode that bind gives a socket's file, so that no umask
// leaves a moment in which others can connect.
func bornPrivate(_, _ string, socket syscall.RawConn) (err error) {
	if failed := socket.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o600) }); failed != nil {
		return failed
	}
	return err
}
