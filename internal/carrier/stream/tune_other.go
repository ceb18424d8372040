//go:build !linux && !darwin

package stream

import "net"

// tune has nothing to offer here, so every write goes through a goroutine.
func tune(*net.TCPConn) (writeNow func([]byte) int) { return nil }
