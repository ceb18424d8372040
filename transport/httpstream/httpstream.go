// Package httpstream carries WireGuard in ordinary HTTP requests, normally inside
// TLS. It is for a proxy or CDN that passes no WebSocket, or that holds each
// request and response until it is whole. Elsewhere package ws is faster.
//
// This is the client's end. A listener of package ws is the other: it takes
// these requests on the same port, under the same path and with the same token.
package httpstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/hello"
	"github.com/wgmux/wgmux/internal/carrier/poll"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/transport"
)

// Options configure a client. They mean what those of package ws do.
type Options struct {
	Path, Host                     string
	ServerName, CAFile, Pin, Hello string
	// Token is never sent. It keys what admits each request, and the bodies' mask.
	Token string
	// NoTLS shows the path, the Host and each body's length to the network.
	NoTLS bool
}

// Candidate returns a candidate that connects to a "host:port" address, up to six
// times at once. Its name leaves out the path, which may be a secret.
func Candidate(address string, o Options) (transport.Candidate, error) {
	c, err := newClient(address, o)
	if err != nil {
		return transport.Candidate{}, err
	}
	name := c.scheme + "://" + address
	// A body is cut into segments anywhere, so no size of packet fits better than another.
	return transport.Candidate{Name: name, Address: address, Protocol: firewall.TCP, Overhead: stream.Overhead, Dial: c.dial}, nil
}

type client struct {
	scheme, host string
	target       poll.Target
	tls          *hello.Client // nil for none
}

func newClient(address string, o Options) (c *client, err error) {
	if !strings.HasPrefix(cmp.Or(o.Path, "/"), "/") {
		return nil, errors.New("the path must start with a slash") // and may be a secret
	}
	c = &client{scheme: "http"}
	c.target.Head = c.head
	c.target.Path = (&url.URL{Path: o.Path}).EscapedPath()
	if c.target.Token, err = web.ParseToken(o.Token); err != nil {
		return nil, err
	}
	if o.NoTLS {
		if o.ServerName != "" || o.CAFile != "" || o.Pin != "" || o.Hello != "" {
			return nil, errors.New("a server name, CA, pin or hello has no effect without TLS; use https")
		}
		_, c.host, err = web.Names(address, "", o.Host, "80")
		return c, err
	}
	c.scheme = "https"
	if o.ServerName, c.host, err = web.Names(address, o.ServerName, o.Host, "443"); err != nil {
		return nil, err
	}
	c.tls, err = hello.New(hello.Options{ServerName: o.ServerName, CAFile: o.CAFile, Pin: o.Pin, Profile: o.Hello, Token: c.target.Token})
	return c, err
}

func (c *client) dial(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
	target := c.target
	target.Connect = func(ctx context.Context) (net.Conn, error) { return c.connect(ctx, d) }
	session, err := poll.Dial(ctx, target)
	if err != nil {
		return nil, err
	}
	return path{session, d.Endpoint}, nil
}

func (c *client) connect(ctx context.Context, d transport.Dialer) (net.Conn, error) {
	if c.tls == nil {
		tcp, err := d.Dial(ctx)
		if err != nil {
			return nil, err
		}
		socket := stream.NewSocket(tcp)
		socket.ExpectBursts()
		return socket, nil
	}
	secured, err := c.tls.Dial(ctx, d)
	if err != nil {
		return nil, err
	}
	secured.Socket.ExpectBursts()
	return abrupt{secured}, nil
}

// An abrupt connection closes without TLS's goodbye, which could wait for the peer.
type abrupt struct{ *hello.Conn }

func (a abrupt) Close() error {
	defer a.Conn.Close()
	return a.Socket.Close()
}

// head is what Chromium sends for a script's fetch over plain HTTP, in its order.
const head = "POST %[1]s HTTP/1.1\r\n" +
	"Host: %[2]s\r\n" +
	"Connection: keep-alive\r\n" +
	"Content-Length: %[3]d\r\n" +
	"User-Agent: %[4]s\r\n" +
	"Content-Type: application/octet-stream\r\n" +
	"Accept: */*\r\n" +
	"Origin: %[5]s://%[2]s\r\n" +
	"Referer: %[5]s://%[2]s/\r\n" +
	"Accept-Encoding: gzip, deflate\r\n" +
	"Accept-Language: " + web.AcceptLanguage + "\r\n\r\n"

func (c *client) head(conn net.Conn, path string, length int) []byte {
	browser := web.Chrome
	if secured, ok := conn.(abrupt); ok {
		browser = secured.Browser
	}
	return fmt.Appendf(nil, head, path, c.host, length, browser.UserAgent(), c.scheme)
}

type path struct {
	*poll.Client
	endpoint firewall.Endpoint
}

func (p path) Endpoint() firewall.Endpoint { return p.endpoint }

func (path) Overhead() int { return stream.Overhead }
