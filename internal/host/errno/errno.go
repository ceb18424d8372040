// Package errno says what a socket's error means, in the names of Unix.
//
// On Windows, those names in package syscall stand for made-up numbers that no
// call returns. So code that runs there asks this package, and not [errors.Is].
package errno

import (
	"errors"
	"io/fs"
	"runtime"
	"syscall"
)

// Of returns the system's error within err, or zero if there is none.
func Of(err error) syscall.Errno {
	number, _ := errors.AsType[syscall.Errno](err)
	if runtime.GOOS == "windows" {
		return fromWindows(number)
	}
	return number
}

// Is reports whether the system's error within err is the one named.
func Is(err error, name syscall.Errno) bool { return Of(err) == name }

// Denied reports whether err is for lack of permission, as when a firewall on
// this machine forbids a packet.
func Denied(err error) bool { return errors.Is(err, fs.ErrPermission) || Is(err, syscall.EACCES) }

// fromWindows also knows the Win32 numbers, with which an overlapped call may end.
func fromWindows(number syscall.Errno) syscall.Errno {
	switch number {
	case 10009, 10038: // WSAEBADF, WSAENOTSOCK
		return syscall.EBADF
	case 10013: // WSAEACCES
		return syscall.EACCES
	case 10022: // WSAEINVAL
		return syscall.EINVAL
	case 10024: // WSAEMFILE
		return syscall.EMFILE
	case 10040, 234: // WSAEMSGSIZE, ERROR_MORE_DATA: also for a read into too small a buffer
		return syscall.EMSGSIZE
	case 10042, 1233: // WSAENOPROTOOPT, ERROR_PROTOCOL_UNREACHABLE
		return syscall.ENOPROTOOPT
	case 10048: // WSAEADDRINUSE
		return syscall.EADDRINUSE
	case 10049: // WSAEADDRNOTAVAIL
		return syscall.EADDRNOTAVAIL
	case 10050: // WSAENETDOWN
		return syscall.ENETDOWN
	case 10051, 1231: // WSAENETUNREACH, ERROR_NETWORK_UNREACHABLE
		return syscall.ENETUNREACH
	case 10052: // WSAENETRESET: for UDP, the time to live ran out
		return syscall.ENETRESET
	case 10053, 1236: // WSAECONNABORTED, ERROR_CONNECTION_ABORTED
		return syscall.ECONNABORTED
	case 10054, 64: // WSAECONNRESET, ERROR_NETNAME_DELETED: for UDP, the port is closed
		return syscall.ECONNRESET
	case 10055: // WSAENOBUFS
		return syscall.ENOBUFS
	case 10060, 121: // WSAETIMEDOUT, ERROR_SEM_TIMEOUT
		return syscall.ETIMEDOUT
	case 10061, 1225, 1234: // WSAECONNREFUSED, ERROR_CONNECTION_REFUSED, ERROR_PORT_UNREACHABLE
		return syscall.ECONNREFUSED
	case 10064, 1256: // WSAEHOSTDOWN, ERROR_HOST_DOWN
		return syscall.EHOSTDOWN
	case 10065, 1232: // WSAEHOSTUNREACH, ERROR_HOST_UNREACHABLE
		return syscall.EHOSTUNREACH
	}
	return number
}
