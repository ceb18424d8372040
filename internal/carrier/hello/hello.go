// Package hello opens a client's TLS connection for HTTP/1.1, with the
// ClientHello of a browser. The small build has only Go's own.
package hello

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/transport"
)

// Options configure a [Client].
type Options struct {
	// ServerName, CAFile and Pin are as for [tlsconf.Client].
	ServerName, CAFile, Pin string
	// Profile is "chrome", "firefox", "safari", "go", or a captured hello: its
	// file, or what [Inline] makes of that. The default races the three browsers.
	Profile string
	// Token is proved inside the hello, in case the server is under a cover.
	Token web.Token
}

// A Client dials one server, and remembers which profile gets there. Its dials
// may run concurrently.
type Client struct {
	config    *tls.Config
	token     web.Token
	profiles  []profile
	preferred atomic.Int32 // an index of profiles
}

// A profile is one way to shake hands.
type profile struct {
	browser web.Browser
	shake   func(ctx context.Context, c *Client, conn net.Conn) (net.Conn, error)
}

const (
	alpn = "http/1.1"

	chromeName   = "chrome"
	firefoxName  = "firefox"
	safariName   = "safari"
	goName       = "go"
	inlinePrefix = "captured:"
)

// IsFile reports whether a profile names a file.
func IsFile(profile string) bool {
	return !slices.Contains([]string{"", chromeName, firefoxName, safariName, goName}, profile) && !strings.HasPrefix(profile, inlinePrefix)
}

// New opens no socket.
func New(o Options) (*Client, error) {
	config, err := tlsconf.Client(o.ServerName, o.CAFile, o.Pin)
	if err != nil {
		return nil, err
	}
	config.NextProtos = []string{alpn}
	config.DynamicRecordSizingDisabled = true // it would split packets
	c := &Client{config: config, token: o.Token}
	if c.profiles, err = profilesOf(o.Profile); err != nil {
		return nil, err
	}
	return c, nil
}

var goProfile = profile{shake: func(ctx context.Context, c *Client, conn net.Conn) (net.Conn, error) {
	secured := tls.Client(conn, c.config)
	return secured, secured.HandshakeContext(ctx)
}}

// attempt opens one connection with one profile. It calls onStall if the
// handshake takes much longer than TCP's did.
func (c *Client) attempt(ctx context.Context, d transport.Dialer, index int32, onStall func()) (*Conn, error) {
	began := time.Now()
	tcp, err := d.Dial(ctx)
	if err != nil {
		return nil, err
	}
	patience := max(leastPatience, patientTrips*time.Since(began))
	socket := stream.NewSocket(tcp)
	done, err := tlsconf.Turn(ctx, d, c.config.ServerName)
	if err != nil {
		socket.Close()
		return nil, err
	}
	defer done()
	defer time.AfterFunc(patience, onStall).Stop()
	secured, err := c.profiles[index].shake(ctx, c, socket)
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("TLS handshake: %w", tlsconf.Explain(err))
	}
	return &Conn{Conn: secured, Socket: socket, Browser: c.profiles[index].browser, client: c, profile: index}, nil
}
