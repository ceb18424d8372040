package socks

import (
	"bufio"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wgstack"
)

// peekSize holds a whole SOCKS5 request. Larger reads pass the buffer by.
const peekSize = 512

// lingerTime lets a client read a refusal, before its unread data causes a reset.
const lingerTime = 500 * time.Millisecond

// A client is a connection from a local program, which ends when it has been quiet too long.
type client struct {
	net.Conn // not the TCPConn, whose WriteTo would pass Read by
	tcp      *net.TCPConn
	reader   *bufio.Reader

	ctx      context.Context // ends with the connection
	abort    context.CancelFunc
	disarm   func() bool
	watchdog *time.Timer
	idle     atomic.Int64 // a Duration; until it is set, traffic buys no time
}

func newClient(ctx context.Context, conn *net.TCPConn, limit time.Duration) *client {
	c := &client{Conn: conn, tcp: conn, reader: bufio.NewReaderSize(conn, peekSize)}
	c.ctx, c.abort = context.WithCancel(ctx)
	c.watchdog = time.AfterFunc(limit, c.abort)
	c.disarm = context.AfterFunc(c.ctx, c.reset)
	return c
}

// reset keeps a download that was cut short from looking whole.
func (c *client) reset() {
	_ = c.tcp.SetLinger(0) // it may be closed
	c.tcp.Close()
}

// finish closes the connection in good order, unless it has been aborted.
func (c *client) finish() {
	defer c.abort()
	defer c.watchdog.Stop()
	if c.ctx.Err() != nil || !c.disarm() {
		c.reset()
		return
	}
	if c.tcp.CloseWrite() == nil && c.tcp.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, c.tcp) // until the client closes too
	}
	c.tcp.Close()
}

func (c *client) allowIdle(limit time.Duration) {
	c.idle.Store(int64(limit))
	c.touch()
}

func (c *client) touch() {
	if idle := c.idle.Load(); idle != 0 {
		c.watchdog.Reset(time.Duration(idle))
	}
}

func (c *client) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	if n > 0 {
		c.touch()
	}
	return n, err
}

func (c *client) Write(p []byte) (int, error) {
	c.touch()
	return c.tcp.Write(p)
}

// splice copies both ways until both have ended. An end of data is passed on as
// that, and a failure as a reset. Source reads from c, perhaps through a buffer.
func (s *server) splice(c *client, source io.Reader, remote *wgstack.Conn) {
	disarm := context.AfterFunc(c.ctx, remote.Abort)
	pass := func(to io.Writer, from io.Reader, closeWrite func() error) {
		if _, err := io.Copy(to, from); err != nil || c.ctx.Err() != nil {
			c.abort()
			return
		}
		_ = closeWrite() // the other direction notices a connection that is gone
		c.allowIdle(s.limits.halfClosed)
	}
	var upward sync.WaitGroup
	upward.Go(func() { pass(remote, source, remote.CloseWrite) })
	pass(c, remote, c.tcp.CloseWrite)
	upward.Wait()
	if disarm() { // or the end of data could overtake the reset
		remote.Close()
	}
}
