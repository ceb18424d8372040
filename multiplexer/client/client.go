package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"

	"golang.zx2c4.com/wireguard/conn"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/proxy"
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/engine"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/wgbind"
)

// Options configure a [Client]. Only ClientKey is required.
//
// The functions run on the client's own goroutines, and must not call Close.
type Options struct {
	// ClientKey is the public key of this end's WireGuard.
	ClientKey transport.Key
	// Firewall learns which remotes the client needs, before it dials them.
	Firewall firewall.Hook
	// Bypass sees every socket before its first packet, to keep it out of the
	// tunnel. On Android, it calls VpnService.protect.
	Bypass bypass.Hook
	// Lookup finds the addresses of the relay's name, and must work while the
	// tunnel does not. The default asks the system's upstream DNS servers,
	// through Bypass and Firewall.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	// Proxy, if set, is the URL of an HTTP or SOCKS5 proxy, which may have a
	// password. The client then dials nothing else, and so uses no UDP.
	Proxy string
	// Metered keeps the tunnel on a path for as long as that answers, and spends
	// no traffic on testing others.
	Metered bool
	// StateDir, if set, is a folder of the app's own that keeps new addresses,
	// offers, compiled modules and DNS answers for the next start.
	StateDir string
	// Logger may be nil. No key or secret reaches it.
	Logger *slog.Logger
}

// A Client carries the packets of one WireGuard peer to one relay. Make it with
// [New]. Its methods may run concurrently.
type Client engine.Engine

func (c *Client) engine() *engine.Engine { return (*engine.Engine)(c) }

// New returns a client for the relay of a link. It opens no socket. It passes
// over the link's disguises that this build lacks, unless that leaves none.
func New(l Link, o Options) (*Client, error) {
	switch o.ClientKey {
	case transport.Key{}:
		return nil, errors.New("client: Options.ClientKey is required")
	case l.ServerKey:
		return nil, errors.New("client: Options.ClientKey is the server's key; give this end's own public key")
	}
	var upstream engine.Upstream
	if o.Proxy != "" {
		p, err := proxy.Parse(o.Proxy)
		if err != nil {
			return nil, fmt.Errorf("client: Options.Proxy: %w", err)
		}
		upstream.Proxy = p
	}
	log := cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	via, lacking, err := config.Usable(l.Via)
	if err != nil {
		return nil, fmt.Errorf("client: %w", err)
	}
	if lacking != "" {
		log.Warn("going on without some of the link's transports", "lacking", lacking)
	}
	modules, err := config.NewModuleOptions(l.Trust, o.StateDir, log)
	if err != nil {
		return nil, fmt.Errorf("client: Link.Trust: %w", err)
	}
	env := &config.Env{
		ClientKeys: []transport.Key{o.ClientKey}, ServerKey: l.ServerKey, Secret: l.Secret, Modules: modules, Logger: log,
	}
	e, err := engine.New(env, engine.Settings{
		Via:        via,
		AddressKey: l.AddressKey,
		Upstream:   upstream,
		Options:    multiplexer.Options{Firewall: o.Firewall, Bypass: o.Bypass, Lookup: o.Lookup, StateDir: o.StateDir, Metered: o.Metered},
	})
	if bad, ok := errors.AsType[*usage.SettingError](err); ok {
		err = bad.Err // an app has no flags
	}
	if err != nil {
		return nil, fmt.Errorf("client: Link.Via: %w", err)
	}
	e.Offers().Start()
	return (*Client)(e), nil
}

// MTU returns the MTU for the tunnel's interface. It suits every disguise of the
// link, and leaves room for those that the relay may offer later.
func (c *Client) MTU() int { return c.Status().MTU }

// Bind returns what wireguard-go's device.NewDevice takes in place of a UDP
// socket. Give that device one peer. The peer needs an endpoint, but any will
// do, as it is never dialled. The device may go down and up again.
//
// Use Bind or [Client.Listen], and for one WireGuard at a time.
func (c *Client) Bind() conn.Bind {
	dial := func(_ context.Context, _ netip.AddrPort, mark bypass.Hook) (transport.ObfuscatedTransport, error) {
		return c.engine().Open(mark)
	}
	return wgbind.New(dial, wgbind.Options{Logger: c.engine().Logger()})
}

// Listen opens a UDP port for a WireGuard outside this process. The address is
// "host:port", or empty for any port on 127.0.0.1. Make the runner's Addr the
// peer's endpoint, and call its Run, which returns when the runner or the client
// is closed. A runner that is never run needs a Close of its own.
func (c *Client) Listen(address string) (*transport.LocalSocketRunner, error) {
	m, err := c.engine().Open(nil)
	if err != nil {
		return nil, err
	}
	runner, err := transport.NewLocalSocketRunner(address, m)
	if err != nil {
		m.Close()
		return nil, err
	}
	return runner, nil
}

// Status says which disguise carries the tunnel, and how the others have fared.
// It is valid at any time, and idle before WireGuard sends and after Close. Its
// counters start again when a device comes up again.
func (c *Client) Status() multiplexer.Status {
	s := c.engine().Current().Status()
	s.MTU = c.engine().Offers().MTU(s.MTU)
	return s
}

// NetworkChanged makes the client check its path at once. Call it when the
// system reports a new network. Where it may watch the routes of Linux, the client
// notices by itself.
func (c *Client) NetworkChanged() { c.engine().Current().NetworkChanged() }

// Close closes every connection to the relay, and then empties the firewall's
// set. It may be called again. Close the device first, or it goes on sending in
// vain.
func (c *Client) Close() error {
	c.engine().Close()
	return nil
}
