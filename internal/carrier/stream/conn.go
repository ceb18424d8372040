// Package stream carries packets in a byte stream, for client and relay alike.
// Each packet follows its length as a 16-bit big-endian integer.
//
// [Client] and [Listen] do that over any [net.Conn] or [net.Listener]. To put
// layers such as TLS in between, build them on a [Socket] and call [New].
package stream

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/backlog"
	"github.com/wgmux/wgmux/transport"
)

// Overhead is that of a frame in TCP: a header with timestamps in place of
// UDP's, and the length.
const Overhead = 32 - 8 + lengthSize

// A Conn is one end of a stream. Its methods follow the rules of
// [transport.ObfuscatedTransport].
//
// While the path keeps up, Send writes to the socket directly. When it does
// not, a goroutine waits for it, and packets go through a backlog.
type Conn struct {
	socket  *Socket
	top     io.ReadWriteCloser
	queue   backlog.Queue
	room    int // what is left of the kernel's last answer; belongs to the queue's writer
	failure atomic.Pointer[error]
	known   atomic.Bool // something has been sent
}

// New takes over a socket and the topmost layer on it, which may be the socket
// itself. That layer's Write and Close must wait for nothing but the socket.
func New(socket *Socket, top io.ReadWriteCloser) *Conn {
	socket.collecting.Store(true)
	return &Conn{socket: socket, top: top}
}

// Receive delivers what each read brings, until the stream ends.
func (c *Conn) Receive(deliver func(packets [][]byte)) error {
	return c.fail(readFrames(c.top, &c.known, deliver))
}

// RemoteAddr serves [transport.Flow].
func (c *Conn) RemoteAddr() netip.AddrPort {
	addr, _ := netip.ParseAddrPort(fmt.Sprint(c.socket.RemoteAddr()))
	return addr
}

// Dropped serves [transport.DropCounter].
func (c *Conn) Dropped() uint64 { return c.queue.Dropped() }

// Close discards the backlog and closes the socket.
func (c *Conn) Close() error {
	if closed := net.ErrClosed; c.failure.Swap(&closed) == nil {
		c.hangUp()
	}
	return nil
}

// fail ends the stream, and returns the first reason that was given.
func (c *Conn) fail(err error) error {
	if err = explain(err); c.failure.CompareAndSwap(nil, &err) {
		c.hangUp()
	}
	return *c.failure.Load()
}

func (c *Conn) hangUp() {
	c.socket.Close() // first, so that no layer can wait for it
	c.top.Close()
}

// explain also leaves the addresses out, since a relay must not log them.
func explain(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	switch {
	case errors.Is(err, net.ErrClosed): // by a layer or a listener, not by Close
		return errors.New("the connection was closed")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the other end, or a proxy on the way, closed the connection")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("nothing could be sent for %v: the path is blocked or the other end hangs", stallTimeout)
	}
	return fmt.Errorf("the connection broke: %w", err)
}

// Transport returns c as a client's path to endpoint.
func (c *Conn) Transport(endpoint firewall.Endpoint, overhead int) transport.ObfuscatedTransport {
	return &client{c, endpoint, overhead}
}

// Client takes conn over, as a path to endpoint with no further layers.
func Client(conn net.Conn, endpoint firewall.Endpoint, overhead int) transport.ObfuscatedTransport {
	socket := NewSocket(conn)
	return New(socket, socket).Transport(endpoint, overhead)
}

type client struct {
	*Conn
	endpoint firewall.Endpoint
	overhead int
}

func (c *client) Endpoint() firewall.Endpoint { return c.endpoint }

func (c *client) Overhead() int { return c.overhead }
