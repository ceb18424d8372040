package cover

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/seen"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/carrier/web"
)

const (
	recordHeader = 5
	maxRecord    = 16 << 10
	// helloTimeout is as long as a client's dial may take.
	helloTimeout = 10 * time.Second
)

// A Cover sorts a port's connections into clients and strangers.
type Cover struct {
	site    string
	gate    *web.Gate
	logger  *slog.Logger
	hellos  freshness
	warning sync.Once // or strangers could fill the log
}

// New returns the cover of a site at "host:port", which admits the tokens of
// gate. The logger may be nil.
func New(site string, gate *web.Gate, logger *slog.Logger) (*Cover, error) {
	if host, port, err := net.SplitHostPort(site); err != nil || host == "" || port == "" {
		return nil, errors.New("the cover must be a site's host and port")
	}
	if _, _, ok := gate.Find(canProve); !ok {
		return nil, errors.New("a cover needs a secret, or a random token of 22 characters or more")
	}
	c := &Cover{site: site, gate: gate, logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
	c.hellos.since = time.Now().Truncate(time.Millisecond)
	return c, nil
}

func canProve(token web.Token) bool { return len(token) >= MinToken }

// Guard returns a listener of port's connections. The first Read of a stranger's
// serves the stranger, and then returns [io.EOF]. Each has a method NetConn,
// which returns its socket.
func (c *Cover) Guard(port *stream.Port) net.Listener { return guarded{port, c} }

type guarded struct {
	net.Listener
	cover *Cover
}

func (g guarded) Accept() (net.Conn, error) {
	socket, err := g.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Socket: socket.(*stream.Socket), cover: g.cover}, nil
}

type conn struct {
	*stream.Socket
	cover  *Cover
	sorted bool
	unread []byte // of a client's hello
}

func (c *conn) NetConn() net.Conn { return c.Socket }

func (c *conn) Read(p []byte) (int, error) {
	if !c.sorted {
		c.sorted = true
		_ = c.SetReadDeadline(time.Now().Add(helloTimeout))
		opening, whole := readRecord(c.Socket)
		_ = c.SetReadDeadline(time.Time{})
		if !whole || !c.cover.admits(opening[recordHeader:]) {
			c.cover.splice(c.Socket, opening)
			return 0, io.EOF
		}
		c.unread = opening
	}
	if c.unread == nil {
		return c.Socket.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	if len(c.unread) == 0 {
		c.unread = nil
	}
	return n, nil
}

// readRecord returns all that it has read. It stops at the first sign that this
// is no handshake record, since the site would answer then.
func readRecord(r io.Reader) (read []byte, whole bool) {
	more := func(n int) bool {
		piece := make([]byte, n)
		n, err := io.ReadFull(r, piece)
		read = append(read, piece[:n]...)
		return err == nil
	}
	const handshake, major, clientHello = 22, 3, 1
	if !more(1) || read[0] != handshake {
		return read, false
	}
	if !more(recordHeader-1) || read[1] != major {
		return read, false
	}
	size := int(read[3])<<8 | int(read[4])
	if size < proofEnd || size > maxRecord {
		return read, false
	}
	whole = more(1) && read[recordHeader] == clientHello && more(size-1)
	return read, whole
}

func (c *Cover) admits(hello []byte) bool {
	var made time.Time
	_, _, proved := c.gate.Find(func(token web.Token) bool {
		at, ok := open(hello, token)
		if ok {
			made = at
		}
		return ok && canProve(token)
	})
	if !proved {
		return false
	}
	fresh := c.hellos.take(seen.ID(hello[randomAt:]), made, time.Now())
	if !fresh {
		c.gate.Reject()
	}
	return fresh
}
