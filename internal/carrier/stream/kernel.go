package stream

import (
	"math"
	"net"
)

// A kernel is what the system offers for one connection. Only read and
// expectBursts may run beside the other methods.
type kernel interface {
	read(p []byte) (int, error)
	// writeNow writes what fits without waiting. A lasting error shows in the next write that waits.
	writeNow(p []byte) int
	// room returns how many more bytes the path would take soon. Those
	// beyond had better wait in the backlog, where they can be passed or dropped.
	room() int
	// awaitRoom returns when there is some, or at the write deadline.
	awaitRoom() error
	expectBursts()
}

// portable is the kernel of any connection. Every write goes through a goroutine.
type portable struct{ conn net.Conn }

func (k portable) read(p []byte) (int, error) { return k.conn.Read(p) }

func (portable) writeNow([]byte) int { return 0 }

func (portable) room() int { return math.MaxInt }

func (portable) awaitRoom() error { return nil }

func (portable) expectBursts() {}
