package poll

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// maxFailures in a row end the session. One or two may be a proxy's hiccup.
	maxFailures    = 4
	connectTimeout = 10 * time.Second
)

// dispatch starts the request and the connection that are due, and sets the
// timer for those that are not. It runs under the lock.
func (c *Client) dispatch(now time.Time) {
	requestAt := c.requestAt()
	if len(c.pool.idle) > 0 && when.Come(requestAt, now) {
		c.startRequest(now)
		requestAt = when.Never() // until this one has taken its packets
	}
	wanting := !requestAt.IsZero() && len(c.pool.idle) == 0
	dialAt := c.pool.dialAt(wanting)
	if when.Come(dialAt, now) {
		c.pool.noteDial(now)
		go c.connect()
		dialAt = when.Never()
	}
	if wanting {
		requestAt = when.Never() // until a connection is free
	}
	if next := when.Any(requestAt, dialAt); !next.IsZero() {
		c.timer.Reset(next.Sub(now))
	}
}

// requestAt returns when the next request is wanted, or zero for never.
func (c *Client) requestAt() time.Time {
	pending := c.outbox.Pending()
	busy := c.pool.busy()
	switch {
	case c.filling:
		return when.Never()
	case c.number == 0 && !pending:
		return when.Never() // the relay has nothing to say first
	case busy < c.pool.keep():
		return when.AtOnce()
	case pending && busy == c.pool.keep():
		return when.AtOnce()
	case pending || c.pace.behind:
		return c.pace.nextAt(MaxConnections - c.pool.keep())
	}
	return when.Never()
}

func (c *Client) startRequest(now time.Time) {
	conn := c.pool.take()
	c.number++
	c.filling = true
	c.pace.lastRequest = now
	t := Ticket{Session: c.session, Number: c.number, Keep: c.pool.keep(), Hold: c.pace.hold(), Room: c.pace.down}
	if c.pool.isLone(conn) {
		t.Hold = loneHold
	}
	r := &request{Ticket: t, started: now}
	conn.request = r
	conn.allow(t.Hold + Patience)
	room := c.pace.up
	go func() {
		body := NewBody()
		c.outbox.Fill(body, room)
		c.update(func() {
			c.filling = false
			r.sent = len(body.bytes)
		})
		if c.post(conn, t, body) != nil {
			conn.allow(time.Second) // a refusal may have come first, and says more
		}
	}()
}

func (c *Client) connect() {
	ctx, cancel := context.WithTimeout(c.ctx, connectTimeout)
	defer cancel()
	socket, err := c.target.Connect(ctx)
	c.update(func() {
		c.pool.noteDialled(err == nil)
		if err == nil {
			c.adopt(newConnection(socket))
		} else if len(c.pool.all) == 0 {
			c.End(err)
		}
	})
}

// adopt runs under the lock.
func (c *Client) adopt(conn *connection) {
	c.pool.add(conn)
	go c.read(conn)
}

// noteFailure takes a request that was lost, with its packets. It runs under the lock.
func (c *Client) noteFailure(r *request, err error) {
	c.failures++
	status, refused := errors.AsType[refusal](err)
	switch {
	case status == http.StatusRequestEntityTooLarge:
		c.pace.noteTooLarge(r.sent)
	case refused && !status.mayPass():
		c.End(fmt.Errorf("the relay has ended the session, or a proxy refuses it: the answer was %s", status.text()))
	default:
		c.pace.noteCutOff(time.Since(r.started), r.Hold)
	}
	if c.failures >= maxFailures {
		c.End(err)
	}
}
