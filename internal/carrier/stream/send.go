package stream

import (
	"io"
	"sync"

	"github.com/wgmux/wgmux/internal/carrier/backlog"
	"github.com/wgmux/wgmux/transport"
)

// Send writes packets in one call, or queues them.
func (c *Conn) Send(packets [][]byte) error {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	if !c.known.Load() {
		c.known.Store(true)
	}
	writer := c.queue.Claim()
	if !writer || !c.hasRoom(size(packets)) {
		claimed := c.queue.Add(packets)
		if writer || claimed {
			go c.drain()
		}
		return nil
	}
	if err := c.encode(packets); err != nil {
		return c.fail(err)
	}
	done := c.socket.tryFlush() && c.queue.Resign()
	if !done {
		go c.drain()
	}
	return nil
}

func size(packets [][]byte) (bytes int) {
	for _, p := range packets {
		bytes += len(p)
	}
	return bytes
}

// hasRoom asks the kernel only if its last answer has been used up.
func (c *Conn) hasRoom(bytes int) bool {
	if c.room < bytes {
		c.room = c.socket.kernel.room()
	}
	return c.room >= bytes
}

var batches = sync.Pool{New: func() any { return new(transport.Batch) }}

// drain is the queue's writer until the queue is empty.
func (c *Conn) drain() {
	for more := true; more; {
		err := c.awaitRoom()
		if err == nil {
			more, err = c.encodeNext()
		}
		if err != nil {
			_ = c.fail(err) // Send and Receive report it
			return
		}
	}
}

// awaitRoom first writes what has been encoded.
func (c *Conn) awaitRoom() error {
	if !c.socket.tryFlush() {
		if err := c.socket.flush(); err != nil {
			return err
		}
	}
	if c.hasRoom(1) {
		return nil
	}
	err := c.socket.wait(c.socket.kernel.awaitRoom)
	c.room = c.socket.kernel.room()
	return err
}

// encodeNext reports whether the queue had packets. If not, it has no writer any more.
func (c *Conn) encodeNext() (bool, error) {
	batch := batches.Get().(*transport.Batch)
	defer batches.Put(batch)
	if !c.queue.TakeSome(batch, max(c.room, 1)) {
		return false, nil
	}
	return true, c.encode(batch.Packets)
}

// encode passes packets down the layers, and leaves the result in the socket.
func (c *Conn) encode(packets [][]byte) error {
	c.room -= size(packets)
	if c.top == io.ReadWriteCloser(c.socket) { // no layers, so one copy is enough
		c.socket.collect(func(pending []byte) []byte { return c.appendFrames(pending, packets) })
		return nil
	}
	frames := borrowScratch()
	defer scratch.Put(frames)
	*frames = c.appendFrames(*frames, packets)
	if len(*frames) == 0 {
		return nil
	}
	c.socket.cork(true)
	defer c.socket.cork(false) // not at the flush, which may wait while a peer asks for answers
	_, err := c.top.Write(*frames)
	return err
}

func (c *Conn) appendFrames(frames []byte, packets [][]byte) []byte {
	for _, p := range packets {
		if len(p) > backlog.MaxPacket {
			c.queue.Drop()
			continue
		}
		frames = AppendFrame(frames, p)
	}
	return frames
}
