package water

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// linger is how long what was written has to leave, once a connection ends.
const linger = 5 * time.Second

// A conn is the application's end of a link.
type conn struct {
	*link
	// abrupt is for WireGuard, whose paths close at once and may lose packets.
	abrupt  bool
	ticket  *ticket       // at a listener
	done    chan struct{} // closed when the instance and the socket are gone
	writing sync.Mutex    // keeps each Write in one piece

	// Under the link's lock.
	used                        bool // its handshake is over, or it was written to
	closed                      bool
	readDeadline, writeDeadline time.Time
}

func newConn(ctx context.Context, abrupt bool) *conn {
	return &conn{link: newLink(ctx), abrupt: abrupt, done: make(chan struct{})}
}

func (c *conn) Read(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case passed(c.readDeadline):
			return 0, os.ErrDeadlineExceeded
		case c.down.out.Len() > 0 || len(b) == 0:
			return c.take(&c.down, b), nil
		case c.ended != nil:
			return 0, c.ended
		}
		wait(&c.down.filled, c.readDeadline)
	}
}

func (c *conn) Write(b []byte) (n int, err error) {
	if c.ticket != nil && !c.abrupt { // for WireGuard, the flow decides
		c.ticket.markKnown()
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch room := window - c.up.in.Len(); {
		case c.closed:
			return n, net.ErrClosed
		case passed(c.writeDeadline):
			return n, os.ErrDeadlineExceeded
		case errors.Is(c.ended, io.EOF):
			return n, errHungUp
		case c.ended != nil:
			return n, c.ended
		case c.broken != nil: // the instance may be too held up to notice
			return n, c.broken
		case len(b) == 0:
			return 0, nil
		case room == 0:
			wait(&c.up.room, c.writeDeadline)
		default:
			part := b[n:min(len(b), n+room)]
			c.feed(&c.up, part)
			c.used = true
			n += len(part)
			if n == len(b) {
				return n, nil
			}
		}
	}
}

var errHungUp = errors.New("the other end, or the module, closed the connection")

// Close lets the instance finish what was written, and then stops it.
func (c *conn) Close() error {
	abort := func() { c.abort(net.ErrClosed) }
	if c.abrupt {
		abort() // first, so that the module says no goodbye
	}
	var unused bool
	c.change(func() {
		c.closed = true
		c.up.eof = true
		c.down.out.Reset()
		unused = !c.used
	})
	if c.abrupt || unused {
		abort()
		return nil
	}
	defer time.AfterFunc(linger, abort).Stop()
	<-c.done
	return nil
}

func (c *conn) change(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
	c.wakeAll()
}

func (c *conn) SetDeadline(t time.Time) error {
	c.change(func() {
		c.readDeadline = t
		c.writeDeadline = t
	})
	return nil
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.change(func() { c.readDeadline = t })
	return nil
}

// SetWriteDeadline is called around each of WireGuard's batches, so it wakes
// nobody whom it does not concern.
func (c *conn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeDeadline = t
	c.up.room.Broadcast()
	return nil
}

func (c *conn) LocalAddr() net.Addr { return c.network().LocalAddr() }

func (c *conn) RemoteAddr() net.Addr { return c.network().RemoteAddr() }

func (c *conn) network() net.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.socket
}
