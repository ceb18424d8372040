package poll

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/web"
)

// A Target is a relay, or a proxy in front of one.
type Target struct {
	// Connect opens a connection that is ready for requests. Closing it must not wait.
	Connect func(ctx context.Context) (net.Conn, error)
	// Head returns the line and headers of a POST on conn, of length bytes to path.
	Head  func(conn net.Conn, path string, length int) []byte
	Path  string // escaped
	Token web.Token
}

// A Client is one session. Its methods may run concurrently.
type Client struct {
	*Inbox
	outbox  Outbox
	target  Target
	keys    *Keys
	session SessionID
	ctx     context.Context // ends with the session
	cancel  context.CancelFunc

	mu       sync.Mutex
	pool     pool
	pace     pace
	timer    *time.Timer // calls dispatch
	number   uint64
	filling  bool // a request is taking the packets that wait
	failures int  // requests in a row
}

// Dial opens a session. The context bounds the dial, not the session.
func Dial(ctx context.Context, t Target) (*Client, error) {
	socket, err := t.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &Client{Inbox: NewInbox(), target: t, keys: NewKeys(t.Token)}
	first := newConnection(socket)
	stop := context.AfterFunc(ctx, first.close)
	start := time.Now()
	reusable, err := c.open(first)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		first.close()
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.pace = newPace(time.Since(start))
	c.timer = time.AfterFunc(Patience, func() { c.update(func() {}) })
	c.update(func() {
		if reusable {
			first.used = true
			c.adopt(first)
		} else {
			first.close()
		}
	})
	return c, nil
}

// open asks for a session, and reports whether the connection can take more.
func (c *Client) open(conn *connection) (reusable bool, err error) {
	var random [8]byte
	rand.Read(random[:])
	t := Ticket{Number: binary.BigEndian.Uint64(random[:])}
	if err := c.post(conn, t, NewBody()); err != nil {
		return false, err
	}
	response, err := conn.response()
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	_, rest, err := c.unmask(response, t)
	if err != nil {
		return false, err
	}
	if _, err := io.ReadFull(rest, c.session[:]); err != nil {
		return false, refusal(http.StatusOK)
	}
	_, err = io.Copy(io.Discard, rest)
	return !response.Close, err
}

// Send follows the rules of [transport.ObfuscatedTransport.Send].
func (c *Client) Send(packets [][]byte) error {
	if err := c.Err(); err != nil {
		return err
	}
	if c.outbox.Add(packets) {
		c.update(func() {})
	}
	return nil
}

// Dropped serves [transport.DropCounter].
func (c *Client) Dropped() uint64 { return c.outbox.Dropped() }

// Close ends the session. The relay forgets it once no request has come for a while.
func (c *Client) Close() error {
	c.update(func() { c.End(net.ErrClosed) })
	return nil
}

// update makes a change under the lock, and then does what follows from it.
func (c *Client) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	if c.Err() == nil {
		c.dispatch(time.Now())
		return
	}
	c.cancel()
	c.timer.Stop()
	c.pool.closeAll()
}
