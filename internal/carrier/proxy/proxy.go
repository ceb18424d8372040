// Package proxy sends a TCP candidate through an HTTP or SOCKS5 proxy.
//
// The candidate takes the proxy's address. So the resolver, the firewall and
// the bypass all deal with the proxy, which looks the relay's name up itself.
// No error has the password in it, or any words of the proxy's own.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/transport"
)

// A Proxy is a server that opens TCP connections for others.
type Proxy struct {
	socks          bool
	address        string
	user, password string // user is empty for none
	refusals       refusals
}

// Address returns the proxy's "host:port".
func (p *Proxy) Address() string { return p.address }

// String returns the URL without its user and password.
func (p *Proxy) String() string {
	if p.socks {
		return "socks5://" + p.address
	}
	return "http://" + p.address
}

// Carry returns c, which must use TCP, as a candidate that goes through p. The
// errors that are about the proxy begin with "proxy: ".
func (p *Proxy) Carry(c transport.Candidate) transport.Candidate {
	carried := c
	carried.Address = p.address
	carried.LastPort = 0       // the network sees only the proxy's port
	carried.PublicOnly = false // the user has chosen the proxy
	carried.Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
		if err := p.refusals.check(); err != nil {
			return nil, fmt.Errorf("proxy: %w", err)
		}
		var refusal atomic.Pointer[error] // a module would pass on only a number
		earlier := d.Handshake
		d.Handshake = func(ctx context.Context, conn net.Conn) error {
			if earlier != nil {
				if err := earlier(ctx, conn); err != nil {
					return err
				}
			}
			err := p.connect(ctx, conn, c.Address)
			p.refusals.note(err)
			if err != nil {
				refusal.Store(&err)
			}
			return err
		}
		path, err := c.Dial(ctx, d)
		if err == nil {
			return path, nil
		}
		if cause := refusal.Load(); cause != nil {
			return nil, fmt.Errorf("proxy: %w%s", *cause, localAdvice(*cause, d.Endpoint.Addr))
		}
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
			return nil, fmt.Errorf("proxy: no connection to %v: %w", p, op.Err)
		}
		return nil, err
	}
	return carried
}

var (
	errUnreachable   = errors.New("it cannot reach the relay")
	errSilent        = errors.New("it has not answered, so it may be unable to reach the relay")
	errForbidden     = errors.New("it forbids that host or port; many allow only port 443, so try wss there")
	errNeedsPassword = errors.New("it wants a password; put USER:PASSWORD@ before its host")
	errWrongPassword = errors.New("it refuses the user's name or password")
)

// connect asks for a stream to target, and reads nothing past the answer.
func (p *Proxy) connect(ctx context.Context, conn net.Conn, target string) error {
	if addr, err := netip.ParseAddrPort(target); err == nil { // a zone means nothing to the proxy
		target = netip.AddrPortFrom(addr.Addr().WithZone(""), addr.Port()).String()
	}
	ask := p.askHTTP
	if p.socks {
		ask = p.askSOCKS
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) }) // fails only once closed
	err := ask(conn, target)
	if !stop() {
		return fmt.Errorf("%w: %w", errSilent, ctx.Err())
	}
	return err
}

// hungUp reports whether err is the end of the connection, and not a bad answer.
func hungUp(err error) bool {
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// localAdvice is for a proxy whose own packets the tunnel may have taken.
func localAdvice(cause error, proxy netip.AddrPort) string {
	stuck := errors.Is(cause, errUnreachable) || errors.Is(cause, errSilent)
	if !stuck || !proxy.Addr().IsLoopback() {
		return ""
	}
	return "; a proxy on this machine needs its own way around a full tunnel and the kill switch"
}
