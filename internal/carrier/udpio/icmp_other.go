//go:build !linux

package udpio

import (
	"net"
	"syscall"

	"github.com/wgmux/wgmux/internal/host/errno"
)

// Windows says "reset" of a closed port, and of a time to live that ran out.
func isICMP(number syscall.Errno) bool {
	switch number {
	case syscall.ECONNREFUSED, syscall.EHOSTDOWN, syscall.ENOPROTOOPT, syscall.EACCES, syscall.EMSGSIZE,
		syscall.ENETUNREACH, syscall.EHOSTUNREACH, syscall.ECONNRESET, syscall.ENETRESET:
		return true
	}
	return false
}

// NoRoute reports whether a connected socket's writes fail with this error for
// want of a route, or for this machine's firewall. Only Linux can be asked, so a
// repeated failure must do.
func NoRoute(_ *net.UDPConn, repeated error) bool {
	return errno.Is(repeated, syscall.ENETUNREACH) || errno.Is(repeated, syscall.EHOSTUNREACH) || errno.Denied(repeated)
}
