package poll

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/web"
)

// recordSize is the most that TLS seals at once.
const recordSize = 16 << 10

var errClosed = errors.New("the other end closed the connection")

// A connection is a client's, and takes one request at a time in HTTP/1.1.
// Package net/http's client would order the headers its own way, and open and
// retry connections as it sees fit.
type connection struct {
	socket  net.Conn
	limited io.LimitedReader
	reader  *bufio.Reader

	writing sync.Mutex // a proxy may answer before a request has all been written
	writer  *bufio.Writer

	// Under the client's lock.
	request *request // nil while it is idle
	used    bool
}

func newConnection(socket net.Conn) *connection {
	c := &connection{socket: socket, writer: bufio.NewWriterSize(socket, recordSize)}
	c.limited = io.LimitedReader{R: socket, N: math.MaxInt64}
	c.reader = bufio.NewReader(&c.limited)
	return c
}

// allow gives the connection this long, for whatever it is doing.
func (c *connection) allow(d time.Duration) {
	_ = c.socket.SetReadDeadline(time.Now().Add(d)) // fails only once closed
}

func (c *connection) close() { c.socket.Close() }

func (c *connection) write(head, body []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, _ = c.writer.Write(head) // Flush returns any error
	_, _ = c.writer.Write(body)
	return c.writer.Flush()
}

// await returns once there is something to read.
func (c *connection) await() error {
	_, err := c.reader.Peek(1)
	if errors.Is(err, io.EOF) {
		return errClosed
	}
	return err
}

// response reads the head of the next final response. Its errors quote nothing,
// since a server may echo the path.
func (c *connection) response() (*http.Response, error) {
	if err := c.await(); err != nil {
		return nil, err
	}
	c.limited.N = web.MaxHeaderBytes
	defer func() { c.limited.N = math.MaxInt64 }()
	for {
		response, err := http.ReadResponse(c.reader, nil)
		if _, broken := errors.AsType[*net.OpError](err); broken {
			return nil, err
		}
		if err != nil {
			return nil, errors.New("the answer is cut short, too long or not HTTP")
		}
		if response.StatusCode >= http.StatusOK {
			return response, nil
		}
	}
}
