//go:build !unix

package uplink

import "syscall"

// LimitSegments does nothing, since Windows has no such option.
func LimitSegments(syscall.RawConn, int) {}
