package ws

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/coder/websocket"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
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
	tls        *tls.Config // nil for none
	overhead   int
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
		if o.ServerName != "" || o.CAFile != "" || o.Pin != "" {
			return nil, errors.New("a server name, CA or pin has no effect without TLS; use wss")
		}
		_, c.host, err = web.Names(address, "", o.Host, "80")
		return c, err
	}
	if o.ServerName, c.host, err = web.Names(address, o.ServerName, o.Host, "443"); err != nil {
		return nil, err
	}
	if c.tls, err = tlsconf.Client(o.ServerName, o.CAFile, o.Pin); err != nil {
		return nil, err
	}
	c.tls.NextProtos = []string{"http/1.1"}
	c.tls.DynamicRecordSizingDisabled = true // it would split packets
	c.overhead += recordOverhead
	return c, nil
}

func (c *client) dial(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
	tcp, err := d.Dial(ctx)
	if err != nil {
		return nil, err
	}
	socket := stream.NewSocket(tcp)
	var conn *websocket.Conn
	secured, err := c.secure(ctx, d, socket)
	filler := &recordFiller{Conn: secured}
	if err == nil {
		conn, err = c.upgrade(ctx, filler)
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return stream.New(socket, filledMessages{newMessages(conn), filler}).Transport(d.Endpoint, c.overhead), nil
}

func (c *client) secure(ctx context.Context, d transport.Dialer, conn net.Conn) (net.Conn, error) {
	if c.tls == nil {
		return conn, nil
	}
	done, err := tlsconf.Turn(ctx, d, c.tls.ServerName)
	if err != nil {
		return nil, err
	}
	defer done()
	secured := tls.Client(conn, c.tls)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", tlsconf.Explain(err))
	}
	return secured, nil
}

func (c *client) upgrade(ctx context.Context, conn net.Conn) (*websocket.Conn, error) {
	// This HTTP client knows no proxy, and no connection but conn.
	target := url.URL{Scheme: "http", Host: "localhost", Path: c.path}
	ws, response, err := websocket.Dial(ctx, target.String(), &websocket.DialOptions{ //nolint:bodyclose // Dial does
		Host:       c.host,
		HTTPHeader: c.token.Header(),
		HTTPClient: &http.Client{
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{
				DialContext:            func(context.Context, string, string) (net.Conn, error) { return conn, nil },
				MaxResponseHeaderBytes: web.MaxHeaderBytes,
			},
		},
	})
	if err == nil {
		return ws, nil
	}
	if response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		hint := "check the path, the Host and the token or secret"
		if response.StatusCode >= http.StatusInternalServerError {
			hint = "is the relay running behind it?"
		}
		return nil, fmt.Errorf("the server answered %s instead of opening a WebSocket: %s", web.Status(response.StatusCode), hint)
	}
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err // without the path
	}
	return nil, fmt.Errorf("opening a WebSocket: %w", err)
}
