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
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/poll"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/transport"
)

// tlsSpacing keeps handshakes below the four a second at which a filter is known to block.
const tlsSpacing = 600 * time.Millisecond

// Options configure a client. They mean what those of package ws do.
type Options struct {
	Path, Host              string
	ServerName, CAFile, Pin string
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
	tls          *tls.Config // nil for none
}

func newClient(address string, o Options) (c *client, err error) {
	if !strings.HasPrefix(cmp.Or(o.Path, "/"), "/") {
		return nil, errors.New("the path must start with a slash") // and may be a secret
	}
	c = &client{scheme: "http"}
	c.target.Head = c.appendHead
	c.target.Path = (&url.URL{Path: o.Path}).EscapedPath()
	if c.target.Token, err = web.ParseToken(o.Token); err != nil {
		return nil, err
	}
	if o.NoTLS {
		if o.ServerName != "" || o.CAFile != "" || o.Pin != "" {
			return nil, errors.New("a server name, CA or pin has no effect without TLS; use https")
		}
		_, c.host, err = web.Names(address, "", o.Host, "80")
		return c, err
	}
	c.scheme = "https"
	c.target.Spacing = tlsSpacing
	if o.ServerName, c.host, err = web.Names(address, o.ServerName, o.Host, "443"); err != nil {
		return nil, err
	}
	if c.tls, err = tlsconf.Client(o.ServerName, o.CAFile, o.Pin); err != nil {
		return nil, err
	}
	c.tls.NextProtos = []string{"http/1.1"}
	return c, nil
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
	conn, err := d.Dial(ctx)
	if err != nil || c.tls == nil {
		return conn, err
	}
	done, err := tlsconf.Turn(ctx, d, c.tls.ServerName)
	if err != nil {
		conn.Close()
		return nil, err
	}
	defer done()
	secured := tls.Client(conn, c.tls)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, fmt.Errorf("TLS handshake: %w", tlsconf.Explain(err))
	}
	return secured, nil
}

func (c *client) appendHead(b []byte, path string, length int) []byte {
	return fmt.Appendf(b, "POST %s HTTP/1.1\r\nHost: %s\r\nConnection: keep-alive\r\nContent-Length: %d\r\n"+
		"Content-Type: application/octet-stream\r\nAccept: */*\r\n\r\n", path, c.host, length)
}

type path struct {
	*poll.Client
	endpoint firewall.Endpoint
}

func (p path) Endpoint() firewall.Endpoint { return p.endpoint }

func (path) Overhead() int { return stream.Overhead }
