package errno

import (
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/windows"
)

func TestNumbersAreThoseOfWindows(t *testing.T) {
	for name, numbers := range map[syscall.Errno][]syscall.Errno{
		syscall.EBADF:         {windows.WSAEBADF, windows.WSAENOTSOCK},
		syscall.EACCES:        {windows.WSAEACCES},
		syscall.EINVAL:        {windows.WSAEINVAL},
		syscall.EMFILE:        {windows.WSAEMFILE},
		syscall.EMSGSIZE:      {windows.WSAEMSGSIZE, windows.ERROR_MORE_DATA},
		syscall.ENOPROTOOPT:   {windows.WSAENOPROTOOPT, windows.ERROR_PROTOCOL_UNREACHABLE},
		syscall.EADDRINUSE:    {windows.WSAEADDRINUSE},
		syscall.EADDRNOTAVAIL: {windows.WSAEADDRNOTAVAIL},
		syscall.ENETDOWN:      {windows.WSAENETDOWN},
		syscall.ENETUNREACH:   {windows.WSAENETUNREACH, windows.ERROR_NETWORK_UNREACHABLE},
		syscall.ENETRESET:     {windows.WSAENETRESET},
		syscall.ECONNABORTED:  {windows.WSAECONNABORTED, windows.ERROR_CONNECTION_ABORTED},
		syscall.ECONNRESET:    {windows.WSAECONNRESET, windows.ERROR_NETNAME_DELETED},
		syscall.ENOBUFS:       {windows.WSAENOBUFS},
		syscall.ETIMEDOUT:     {windows.WSAETIMEDOUT, windows.ERROR_SEM_TIMEOUT},
		syscall.ECONNREFUSED:  {windows.WSAECONNREFUSED, windows.ERROR_CONNECTION_REFUSED, windows.ERROR_PORT_UNREACHABLE},
		syscall.EHOSTDOWN:     {windows.WSAEHOSTDOWN, windows.ERROR_HOST_DOWN},
		syscall.EHOSTUNREACH:  {windows.WSAEHOSTUNREACH, windows.ERROR_HOST_UNREACHABLE},
	} {
		for _, number := range numbers {
			err := os.NewSyscallError("call", number)
			if !Is(err, name) || Denied(err) != (name == syscall.EACCES) {
				t.Errorf("%d is taken for %q, want %q", number, Of(err), name)
			}
		}
	}
}
