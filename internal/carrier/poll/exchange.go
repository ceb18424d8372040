package poll

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/web"
)

// A request is one that a client awaits the answer to.
type request struct {
	Ticket
	started time.Time
	sent    int // bytes
}

// An answer is what a response has shown.
type answer struct {
	held     time.Duration
	size     int // of its frames, if it had packets
	reusable bool
}

// A refusal is the status of a response that is not the relay's.
type refusal int

func (r refusal) text() string { return web.Status(int(r)) }

func (r refusal) Error() string {
	hint := "check the path, the Host and the token or secret"
	if r >= http.StatusInternalServerError {
		hint = "is the relay running behind it?"
	}
	return fmt.Sprintf("the server answered %s, and not as a relay does: %s", r.text(), hint)
}

// mayPass reports whether the next request may fare better.
func (r refusal) mayPass() bool {
	return r >= http.StatusInternalServerError || r == http.StatusRequestTimeout || r == http.StatusTooManyRequests
}

// post writes a request, and frees its body.
func (c *Client) post(conn *connection, t Ticket, body *Body) error {
	defer body.Free()
	c.keys.Up.Seal(body)
	path := Folder(c.target.Path) + c.keys.Seal(t)
	return conn.write(c.target.Head(conn.socket, path, len(body.bytes)), body.bytes)
}

// unmask returns the body of the relay's answer to t.
func (c *Client) unmask(response *http.Response, t Ticket) (Header, io.Reader, error) {
	if response.StatusCode != http.StatusOK {
		return Header{}, nil, refusal(response.StatusCode)
	}
	body, err := inflate(response)
	if err != nil {
		return Header{}, nil, err
	}
	header, rest, err := c.keys.Down.Open(body)
	ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	tooShort := ended && response.ContentLength >= 0 && response.ContentLength < ivSize+headerSize
	if tooShort || (err == nil && header.Number != t.Number) {
		err = refusal(http.StatusOK)
	}
	return header, rest, err
}

// inflate undoes a proxy's compression. Whoever offers gzip gets that.
func inflate(response *http.Response) (io.Reader, error) {
	if !strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		return response.Body, nil
	}
	return gzip.NewReader(response.Body)
}

// read takes conn's responses until it ends. It also reads while conn is idle,
// so that no packet is put on a connection that a proxy has closed.
func (c *Client) read(conn *connection) {
	for reusable := true; reusable; {
		err := conn.await()
		var r *request
		c.update(func() {
			r = conn.request
			if r == nil {
				c.pool.removeIdle(conn, errors.Is(err, os.ErrDeadlineExceeded))
			}
		})
		if r == nil {
			return
		}
		var a answer
		if err == nil {
			a, err = c.receive(conn, r.Ticket)
		}
		reusable = a.reusable
		c.update(func() { c.finish(conn, a, err) })
	}
}

func (c *Client) receive(conn *connection, t Ticket) (a answer, err error) {
	response, err := conn.response() //nolint:bodyclose // closing reads to the end, however far that is
	if err != nil {
		return a, err
	}
	header, frames, err := c.unmask(response, t)
	if _, refused := errors.AsType[refusal](err); refused {
		a.reusable = isDrained(response, web.MaxHeaderBytes) && response.StatusCode >= http.StatusInternalServerError
	}
	if err != nil {
		return a, err
	}
	a.held = header.Held
	a.size, err = c.Read(header.Order, frames, false)
	a.reusable = err == nil && isDrained(response, 1)
	return a, err
}

// isDrained reports whether a response ends within limit bytes, and leaves its connection open.
func isDrained(response *http.Response, limit int64) bool {
	_, err := io.CopyN(io.Discard, response.Body, limit)
	return errors.Is(err, io.EOF) && !response.Close
}

// finish runs under the lock.
func (c *Client) finish(conn *connection, a answer, err error) {
	r := conn.request
	c.pool.put(conn, a.reusable)
	if err != nil {
		c.noteFailure(r, err)
		return
	}
	c.failures = 0
	c.pace.noteAnswer(time.Since(r.started), r.sent, a)
}
