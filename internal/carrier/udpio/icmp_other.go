//go:build !linux

package udpio

import (
	"errors"
	"net"
	"syscall"
)

// Winsock's numbers, which package syscall does not map to the usual names.
const (
	wsaNetUnreachable  syscall.Errno = 10051
	wsaNetReset        syscall.Errno = 10052 // the time to live ran out
	wsaConnReset       syscall.Errno = 10054 // the port is closed
	wsaHostUnreachable syscall.Errno = 10065
)

func isICMP(errno syscall.Errno) bool {
	switch errno {
	case syscall.ECONNREFUSED, syscall.EHOSTDOWN, syscall.ENOPROTOOPT, syscall.EACCES, syscall.EMSGSIZE,
		wsaNetReset, wsaConnReset:
		return true
	}
	return isUnreachable(errno)
}

func isUnreachable(errno syscall.Errno) bool {
	switch errno {
	case syscall.ENETUNREACH, syscall.EHOSTUNREACH, wsaNetUnreachable, wsaHostUnreachable:
		return true
	}
	return false
}

// NoRoute reports whether a connected socket's writes fail with this error for
// want of a route. Only Linux can be asked, so a repeated failure must do.
func NoRoute(_ *net.UDPConn, repeated error) bool {
	errno, ok := errors.AsType[syscall.Errno](repeated)
	return ok && isUnreachable(errno)
}
