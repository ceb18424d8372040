package hello

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/transport"
)

const (
	// The next profile starts when a handshake has taken this many of TCP's
	// round trips, and this long. A sound one takes one trip, or two.
	patientTrips  = 4
	leastPatience = 500 * time.Millisecond
	// A connection that is closed after this many writes with no answer was frozen.
	frozenAfter = 3
)

// A cutError is the failure of a handshake that another profile may pass:
// any but a refusal of the server's certificate.
type cutError struct{ error }

func (e cutError) Unwrap() error { return e.error }

// Dial opens a connection through d. If a profile's handshake is cut or stalls,
// it races the next on another connection. If all fail, the error is the first
// one's. The context bounds only the dial.
func (c *Client) Dial(ctx context.Context, d transport.Dialer) (*Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		conn    *Conn
		err     error
		profile int32
	}
	ended := make(chan outcome)
	stalled := make(chan struct{}, len(c.profiles))
	first := c.preferred.Load()
	var begun, running int32
	beginNext := func() {
		index := c.wrap(first + begun)
		if begun > 0 && (index == first || ctx.Err() != nil) {
			return
		}
		begun++
		running++
		go func() {
			conn, err := c.attempt(ctx, d, index, func() { stalled <- struct{}{} })
			ended <- outcome{conn, err, index}
		}()
	}

	var winner *Conn
	var failure error
	for beginNext(); running > 0; {
		select {
		case <-stalled:
			beginNext()
		case o := <-ended:
			running--
			if o.profile == first {
				failure = o.err
			}
			_, cut := errors.AsType[cutError](o.err)
			switch {
			case cut:
				beginNext()
			case o.err != nil:
			case winner != nil:
				o.conn.Socket.Close()
			default:
				winner = o.conn
				cancel()
			}
		}
	}
	if winner == nil {
		return nil, failure
	}
	c.preferred.CompareAndSwap(first, winner.profile)
	return winner, nil
}

func (c *Client) wrap(index int32) int32 { return index % int32(len(c.profiles)) }

// A Conn is a TLS connection whose handshake is done.
type Conn struct {
	net.Conn
	// Socket is under the TLS. It is an ordinary connection until a stream takes it over.
	Socket *stream.Socket
	// Browser is the one whose requests fit the hello.
	Browser web.Browser

	client     *Client
	profile    int32
	unanswered atomic.Int32 // writes since the last read
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.unanswered.Store(0)
	}
	return n, err
}

func (c *Conn) Write(p []byte) (int, error) {
	if len(p) > 0 {
		c.unanswered.Add(1)
	}
	return c.Conn.Write(p)
}

// Close has the next dial begin with another profile if this connection froze.
// Some filters let a hello that they dislike pass, and stop its flow later.
func (c *Conn) Close() error {
	if c.unanswered.Swap(0) >= frozenAfter {
		c.client.preferred.CompareAndSwap(c.profile, c.client.wrap(c.profile+1))
	}
	return c.Conn.Close()
}
