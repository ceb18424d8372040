package quic

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/quic-go/qpack"
	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/transport"
)

// With the longest connection IDs, which other servers use, quic-go's limit
// leaves no room for the packet number and the frame's type.
const longIDMargin = 4 + 1

// Options configure a client. The zero value verifies the server by the
// system's roots.
type Options struct {
	// Target is the "host:port" that the server should forward to. The default
	// is 127.0.0.1:51820. A listener of this package ignores it.
	Target string
	// Template is the path and query of the server's URI template (RFC 9298). The
	// default is "/.well-known/masque/udp/{target_host}/{target_port}/".
	Template string
	// Host is the request's authority. The default is ServerName, with the
	// address's port unless that is 443.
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
}

// Candidate returns a candidate that connects to a "host:port" address.
func Candidate(address string, o Options) (transport.Candidate, error) {
	c, err := newClient(address, o)
	if err != nil {
		return transport.Candidate{}, err
	}
	return transport.Candidate{Name: "quic://" + address, Address: address, Protocol: firewall.UDP, Overhead: c.overhead, Dial: c.dial}, nil
}

type client struct {
	tls      *tls.Config
	fields   []qpack.HeaderField
	overhead int
}

func newClient(address string, o Options) (*client, error) {
	serverName, host, err := web.Names(address, o.ServerName, o.Host, "443")
	if err != nil {
		return nil, err
	}
	path, err := targetPath(cmp.Or(o.Template, defaultTemplate), cmp.Or(o.Target, "127.0.0.1:51820"))
	if err != nil {
		return nil, err
	}
	token, err := web.ParseToken(o.Token)
	if err != nil {
		return nil, err
	}
	addr, _ := netip.ParseAddrPort(address)
	c := &client{overhead: overhead(addr.Addr().Unmap().Is4()), fields: []qpack.HeaderField{
		{Name: ":method", Value: http.MethodConnect},
		{Name: ":protocol", Value: protocol},
		{Name: ":scheme", Value: "https"},
		{Name: ":authority", Value: host},
		{Name: ":path", Value: path},
		{Name: "capsule-protocol", Value: "?1"},
	}}
	for name, values := range token.Header() {
		c.fields = append(c.fields, qpack.HeaderField{Name: strings.ToLower(name), Value: values[0]})
	}
	if c.tls, err = tlsconf.Client(serverName, o.CAFile, o.Pin); err != nil {
		return nil, err
	}
	c.tls.NextProtos = []string{http3.NextProtoH3}
	c.tls.CurvePreferences = chromeCurves
	return c, nil
}

func (c *client) dial(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
	udp, err := d.Dial(ctx)
	if err != nil {
		return nil, err
	}
	p := &path{socket: newConnectedSocket(udp.(*net.UDPConn)), endpoint: d.Endpoint, overhead: c.overhead}
	p.quic.Conn = p.socket
	p.quic.ConnectionIDGenerator = emptyIDs{}
	conn, err := c.handshake(ctx, d, p)
	if err != nil {
		p.release(nil)
		return nil, err
	}
	p.socket.icmp.Enable()
	stream, err := c.connect(ctx, conn)
	if err != nil {
		p.release(conn)
		return nil, err
	}
	p.tunnel = newTunnel(conn, stream.StreamID(), d.PathMTU)
	p.margin = longIDMargin
	go p.watch(stream)
	return p, nil
}

func (c *client) handshake(ctx context.Context, d transport.Dialer, p *path) (*quicgo.Conn, error) {
	done, err := tlsconf.Turn(ctx, d, c.tls.ServerName)
	if err != nil {
		return nil, err
	}
	defer done()
	conn, err := p.quic.Dial(ctx, p.socket.RemoteAddr(), c.tls, clientConfig(d.PathMTU, p.socket.RemoteAddr()))
	if err == nil {
		return conn, nil
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && ctx.Err() == nil {
		return nil, errors.New("QUIC handshake: no answer; UDP or QUIC may be blocked")
	}
	if failure, ok := errors.AsType[*quicgo.TransportError](err); ok {
		for _, cause := range failure.Unwrap() {
			if cause != nil && !errors.Is(cause, net.ErrClosed) {
				return nil, fmt.Errorf("TLS handshake: %w", tlsconf.Explain(cause))
			}
		}
	}
	return nil, fmt.Errorf("QUIC handshake: %w", cmp.Or(ctx.Err(), explain(err)))
}

// connect returns the stream of a request that the server has granted.
func (c *client) connect(ctx context.Context, conn *quicgo.Conn) (*quicgo.Stream, error) {
	stop := context.AfterFunc(ctx, func() { hangUp(conn) })
	stream, answer, err := c.ask(ctx, conn)
	switch {
	case !stop():
		err = ctx.Err()
	case errors.Is(err, net.ErrClosed):
		err = explain(err)
	case err == nil && answer.status/100 != 2:
		err = fmt.Errorf("the server answered %s: check the token or secret, and the target", web.Status(answer.status))
	}
	if err != nil {
		return nil, fmt.Errorf("CONNECT-UDP: %w", err)
	}
	return stream, nil
}

// ask follows a redirect to another authority, as Mullvad's server sends, but
// only once and on the same connection. So nobody else gets the token.
func (c *client) ask(ctx context.Context, conn *quicgo.Conn) (*quicgo.Stream, response, error) {
	if err := startHTTP3(ctx, conn); err != nil {
		return nil, response{}, err
	}
	stream, answer, err := request(ctx, conn, c.fields)
	if err != nil || answer.status != http.StatusPermanentRedirect {
		return stream, answer, err
	}
	to, _ := url.Parse(answer.location)
	if to == nil || to.Host == "" {
		return stream, answer, nil
	}
	stream.Close()
	fields := slices.Clone(c.fields)
	authority := slices.IndexFunc(fields, func(f qpack.HeaderField) bool { return f.Name == ":authority" })
	fields[authority].Value = to.Host
	return request(ctx, conn, fields)
}

// A path is a client's tunnel, with the socket under it.
type path struct {
	*tunnel
	socket   *connectedSocket
	quic     quicgo.Transport
	endpoint firewall.Endpoint
	overhead int
}

func (p *path) Endpoint() firewall.Endpoint { return p.endpoint }

func (p *path) Overhead() int { return p.overhead }

func (p *path) Close() error {
	p.tunnel.Close()
	p.release(p.conn)
	return nil
}

// release says goodbye on conn, if there is one, and closes the socket.
func (p *path) release(conn *quicgo.Conn) {
	_ = p.socket.SetWriteDeadline(time.Now().Add(closeTimeout))
	if conn != nil {
		hangUp(conn)
	}
	p.quic.Close()
	p.socket.Close()
}
