package udpio

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/host/errno"
)

// Rejected reports whether err may stand for an ICMP error about an earlier
// datagram. The socket still works after one.
func Rejected(err error) bool {
	return isICMP(errno.Of(err))
}

// An ICMPFilter treats a connected socket's ICMP errors as TCP does (RFC 1122,
// 4.2.3.9): they end an attempt, but not a path that has worked. They are easy
// to forge, and a restarting relay causes some.
type ICMPFilter struct{ enabled atomic.Bool }

// Enable says that the path has worked. It is cheap enough for each datagram.
func (f *ICMPFilter) Enable() {
	if !f.enabled.Load() {
		f.enabled.Store(true)
	}
}

// RetryRead reports whether a read that failed with err should be repeated.
func (f *ICMPFilter) RetryRead(err error) bool {
	if err == nil || !f.enabled.Load() {
		return false
	}
	// If an error comes while the send buffer is full, Go's poller fails every
	// read until the socket's next event. It does not export that error.
	if strings.HasSuffix(err.Error(), "not pollable") {
		time.Sleep(time.Millisecond)
		return true
	}
	return Rejected(err)
}

// RetryWrite reports whether a write that failed with err should be repeated,
// once: the system reports an ICMP error in place of sending. If it says so of
// the second failure too, the datagram is lost, and [NoRoute] tells whether
// the path is.
func (f *ICMPFilter) RetryWrite(err error) bool {
	return err != nil && f.enabled.Load() && Rejected(err)
}
