//go:build !linux

package admin

import "syscall"

// bornPrivate can do nothing here: a socket has a mode only once it has a file.
func bornPrivate(string, string, syscall.RawConn) error { return nil }
