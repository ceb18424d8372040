package water

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/transport"
)

// Candidate returns a candidate that carries WireGuard through the module to a
// "host:port" address. The module reads config as a file, which is missing if
// config is nil, and may refuse it.
func (m *Module) Candidate(address string, config []byte) (transport.Candidate, error) {
	r, err := m.client(config)
	if err == nil {
		err = r.checkConfig()
	}
	if err != nil {
		return transport.Candidate{}, err
	}
	return transport.Candidate{
		Name:     "water://" + address + "?module=" + url.QueryEscape(m.file),
		Address:  address,
		Protocol: firewall.TCP,
		Overhead: stream.Overhead, // WATER has no way for a module to declare its own
		Dial: func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
			c := newConn(ctx, true)
			if err := r.connect(ctx, c, d, address); err != nil {
				return nil, err
			}
			return stream.Client(c, d.Endpoint, stream.Overhead), nil
		},
	}, nil
}

// A Dialer makes connections through a module. Their Close waits up to five
// seconds for what was written to leave. They cannot be half closed.
type Dialer struct {
	// Module must be set.
	Module *Module
	// Config is the module's configuration file, which is missing if this is nil.
	Config []byte
	// Bypass, if set, sees each socket before its first packet.
	Bypass bypass.Hook
}

// Dial is [Dialer.DialContext] with the background context.
func (d *Dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

// DialContext connects over TCP, and returns once the module has finished its
// handshake. The context bounds that, not the connection. The address must be
// an IP address and a port, since looking a name up would go around the disguise.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if !isTCP(network) {
		return nil, net.UnknownNetworkError(network)
	}
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, fmt.Errorf("water looks no names up; give an IP address and a port: %w", err)
	}
	wrongNetwork := "tcp4"
	if addr.Addr().Unmap().Is4() {
		wrongNetwork = "tcp6"
	}
	if network == wrongNetwork {
		return nil, &net.AddrError{Err: "not an address for " + network, Addr: address}
	}
	r, err := d.Module.client(d.Config)
	if err != nil {
		return nil, err
	}
	c := newConn(ctx, false)
	if err := r.connect(ctx, c, transport.Candidate{Protocol: firewall.TCP}.Dialer(addr, d.Bypass), address); err != nil {
		return nil, err
	}
	return c, nil
}

// connect starts c's instance, and waits for its handshake. The address is
// d's endpoint as the user wrote it.
func (r role) connect(ctx context.Context, c *conn, d transport.Dialer, address string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	g := &guest{role: r, conn: c, dial: d.Dial, addresses: []string{address, d.Endpoint.Addr.String()}}
	ready := make(chan struct{})
	go g.run(func() { close(ready) })
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		c.abort(ctx.Err())
		return ctx.Err()
	case <-c.done:
	}
	select {
	case <-ready: // a short connection, whose bytes are still to be read
		return nil
	default:
		return c.end(nil)
	}
}
