package ws

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/hello"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/transport"
)

const (
	messageOverhead = 2 + 2 + 4  // header, extended length, a client's mask
	recordOverhead  = 5 + 8 + 16 // TLS 1.2 with AES-GCM; TLS 1.3 takes 7 less
)

// Options configure a client. The zero value asks for "/" over TLS, and
// verifies the server by the system's roots.
type Options struct {
	// Path is the path to ask for, unescaped.
	Path string
	// Host is the HTTP Host header. The default is ServerName, with the
	// address's port unless that is the scheme's own.
	Host string
	// ServerName is sent in the TLS handshake, and the certificate must have
	// it. The default is the address's host.
	ServerName string
	// CAFile names a PEM file of roots to trust in place of the system's.
	CAFile string
	// Pin is the SHA-256 of the server's public key or whole certificate, in
	// hex or base64. Without CAFile, it replaces all other checks.
	Pin string
	// Token is sent as a bearer token, if set.
	Token string
	// NoTLS sends everything in the clear, the path and token too.
	NoTLS bool
	// Hello is whose TLS handshake to imitate: "chrome", "firefox", "safari",
	// "go", or the file of a captured ClientHello. The default is Safari's, and
	// the next browser's where one is cut or stalls. With the build tag "small"
	// there is only Go's.
	Hello string
}

// Candidate returns a candidate that connects to a "host:port" address. Its
// name leaves out the path, which may be a secret.
func Candidate(address string, o Options) (transport.Candidate, error) {
	c, err := newClient(address, o)
	if err != nil {
		return transport.Candidate{}, err
	}
	name := "wss://" + address
	if o.NoTLS {
		name = "ws://" + address
	}
	return transport.Candidate{Name: name, Address: address, Protocol: firewall.TCP, Overhead: c.overhead, Dial: c.dial}, nil
}

type client struct {
	host, path string
	token      web.Token
	tls        *hello.Client // nil for none
	overhead   int
	origin     string
	noOrigin   atomic.Bool // the server has refused it
}

func newClient(address string, o Options) (c *client, err error) {
	c = &client{overhead: stream.Overhead + messageOverhead}
	if c.path, err = parsePath(o.Path); err != nil {
		return nil, err
	}
	if c.token, err = web.ParseToken(o.Token); err != nil {
		return nil, err
	}
	if o.NoTLS {
		if o.ServerName != "" || o.CAFile != "" || o.Pin != "" || o.Hello != "" {
			return nil, errors.New("a server name, CA, pin or hello has no effect without TLS; use wss")
		}
		_, c.host, err = web.Names(address, "", o.Host, "80")
		c.origin = "http://" + c.host
		return c, err
	}
	if o.ServerName, c.host, err = web.Names(address, o.ServerName, o.Host, "443"); err != nil {
		return nil, err
	}
	c.origin = "https://" + c.host
	c.overhead += recordOverhead
	c.tls, err = hello.New(hello.Options{ServerName: o.ServerName, CAFile: o.CAFile, Pin: o.Pin, Profile: o.Hello, Token: c.token})
	return c, err
}

// dial asks again without an Origin if it is forbidden. A relay of release 1
// compares that with Host, which a reverse proxy may have changed.
func (c *client) dial(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
	if !c.noOrigin.Load() {
		path, err := c.open(ctx, d, c.origin)
		if !errors.Is(err, refusal(http.StatusForbidden)) {
			return path, err
		}
	}
	path, err := c.open(ctx, d, "")
	c.noOrigin.Store(err == nil)
	return path, err
}

func (c *client) open(ctx context.Context, d transport.Dialer, origin string) (transport.ObfuscatedTransport, error) {
	link, err := c.connect(ctx, d)
	if err != nil {
		return nil, err
	}
	filler := &recordFiller{Conn: link.top}
	conn, err := c.upgrade(ctx, requester{filler, link.browser, origin})
	if err != nil {
		link.socket.Close()
		return nil, err
	}
	return stream.New(link.socket, newMessages(conn, filler)).Transport(d.Endpoint, c.overhead), nil
}

// A connection is ready for a request.
type connection struct {
	socket  *stream.Socket
	top     net.Conn
	browser web.Browser
}

func (c *client) connect(ctx context.Context, d transport.Dialer) (connection, error) {
	if c.tls != nil {
		secured, err := c.tls.Dial(ctx, d)
		if err != nil {
			return connection{}, err
		}
		return connection{secured.Socket, secured, secured.Browser}, nil
	}
	tcp, err := d.Dial(ctx)
	if err != nil {
		return connection{}, err
	}
	socket := stream.NewSocket(tcp)
	return connection{socket, socket, web.Chrome}, nil
}

func (c *client) upgrade(ctx context.Context, q requester) (*websocket.Conn, error) {
	// This HTTP client knows no proxy, and no connection but q's.
	target := url.URL{Scheme: "http", Host: "localhost", Path: c.path}
	ws, response, err := websocket.Dial(ctx, target.String(), &websocket.DialOptions{ //nolint:bodyclose // Dial does
		Host:       c.host,
		HTTPHeader: c.token.Header(),
		HTTPClient: &http.Client{
			// The token is for this server alone, and so is the connection.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport:     q,
		},
		// Browsers offer it, so a proxy may take it up. Ciphertext gains nothing, so we only inflate.
		CompressionMode:      websocket.CompressionContextTakeover,
		CompressionThreshold: math.MaxInt,
	})
	if err == nil {
		return ws, nil
	}
	if response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		return nil, refusal(response.StatusCode)
	}
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err // without the path
	}
	return nil, fmt.Errorf("opening a WebSocket: %w", err)
}

// A refusal is the status of an answer that opens no WebSocket.
type refusal int

func (r refusal) Error() string {
	hint := "check the path, the Host and the token or secret"
	if r >= http.StatusInternalServerError {
		hint = "is the relay running behind it?"
	}
	return fmt.Sprintf("the server answered %s instead of opening a WebSocket: %s", web.Status(int(r)), hint)
}
