// Package socks runs "wgmux socks": a local SOCKS5 and HTTP proxy in front of a
// WireGuard inside this process. It dials only through a [wgstack.Stack], so
// neither a connection nor a name can go around the tunnel.
package socks

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/tunnel"
	"github.com/wgmux/wgmux/internal/engine"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
)

// Settings have the meaning of the flags of their names.
type Settings struct {
	Tunnel   tunnel.Settings
	Listen   netip.AddrPort
	AuthFile string // empty for no password
	Forwards []Forward
}

// A Forward is a local TCP port that leads to one place inside the tunnel.
type Forward struct {
	Local  netip.AddrPort
	Remote Target
}

// Run serves until ctx ends.
func Run(ctx context.Context, s Settings) error { return run(ctx, s, defaultLimits) }

func run(ctx context.Context, s Settings, l limits) error {
	login, err := s.readLogin()
	if err != nil {
		return err
	}
	if upstream := s.Tunnel.Upstream; upstream.Proxy != nil && s.isOwn(upstream.Proxy.Address()) {
		if upstream.Fallback == nil {
			return usage.Bad("proxy", "that is this command's own port; name another proxy, or another --listen")
		}
		s.Tunnel.Upstream = engine.Upstream{} // HTTPS_PROXY is set for the user's other programs
	}
	return tunnel.RunRootless(ctx, s.Tunnel, func(ctx context.Context, w tunnel.WireGuard) (tunnel.Stack, error) {
		config := s.stackConfig(w)
		if err := s.checkForwards(config); err != nil {
			return nil, err
		}
		srv := newServer(login, l, s.Tunnel.Logger)
		if err := srv.listen(s.Listen, s.Forwards); err != nil {
			return nil, err
		}
		stack, err := wgstack.Start(config, w.Bind)
		if err != nil {
			srv.closePorts()
			return nil, err
		}
		srv.start(ctx, stack)
		s.Tunnel.User.Tell(s.advice())
		return srv, nil
	})
}

// isOwn reports whether "host:port" is the proxy's own, on this machine.
func (s Settings) isOwn(address string) bool {
	t, _ := ParseTarget(address)
	addr, _ := netip.ParseAddr(t.Host)
	return t.Port == s.Listen.Port() && (t.Host == "localhost" || addr == s.Listen.Addr() || addr == s.reachedAt().Addr())
}

func (s Settings) reachedAt() netip.AddrPort {
	if s.Listen.Addr().IsUnspecified() {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), s.Listen.Port())
	}
	return s.Listen
}

// stackConfig keeps only the DNS servers that are inside the tunnel.
func (s Settings) stackConfig(w tunnel.WireGuard) wgstack.Config {
	c := wgstack.Config{
		Private: w.Identity.Private, Preshared: w.Identity.Preshared, Peer: w.Identity.Peer,
		Addresses: w.Config.Addresses, AllowedIPs: w.Peer.AllowedIPs, MTU: w.MTU, Keepalive: w.Peer.Keepalive,
	}
	named := w.Config.Resolvers()
	c.DNS = slices.DeleteFunc(slices.Clone(named), func(a netip.Addr) bool { return !c.Reaches(a) })
	switch {
	case len(named) == 0:
		w.Warn("the config has no DNS line, so names are refused and only addresses work; add one under [Interface]")
	case len(c.DNS) == 0:
		w.Warn("the tunnel does not lead to the config's DNS servers, so names are refused; add one of them to AllowedIPs")
	}
	return c
}

func (s Settings) checkForwards(c wgstack.Config) error {
	for _, f := range s.Forwards {
		addr, err := netip.ParseAddr(f.Remote.Host)
		switch {
		case !f.Local.Addr().IsLoopback():
			return usage.Bad("forward", "a forwarded port asks for no password, so give a loopback address in place of %v", f.Local.Addr())
		case err != nil && len(c.DNS) == 0:
			return usage.Bad("forward", "%w; give an address in place of %s", wgstack.ErrNoDNS, f.Remote.Host)
		case err == nil && !c.Reaches(addr.Unmap()):
			return usage.Bad("forward", "the tunnel does not lead to %v; give an address in the config's AllowedIPs, such as the server's own", addr)
		}
	}
	return nil
}

// advice says what to put into a browser.
func (s Settings) advice() string {
	at := s.reachedAt()
	text := fmt.Sprintf("The proxy is at %v, for SOCKS5 and HTTP. Ctrl-C stops it.\n", s.Listen)
	if s.AuthFile == "" {
		text += fmt.Sprintf("  Firefox:  Settings, Network Settings, Manual: SOCKS v5 host %v, port %d, and \"Proxy DNS\"\n", at.Addr(), at.Port())
		text += fmt.Sprintf("  Chromium: --proxy-server=socks5://%v\n  curl:     --proxy socks5h://%[1]v", at)
	} else { // browsers ask for a password only for HTTP
		text += fmt.Sprintf("  Firefox:  Settings, Network Settings, Manual: HTTP proxy %v, port %d, and \"Also use for HTTPS\"\n", at.Addr(), at.Port())
		text += fmt.Sprintf("  Chromium: --proxy-server=http://%v\n  curl:     --proxy socks5h://%[1]v --proxy-user USER", at)
	}
	for _, f := range s.Forwards {
		text += fmt.Sprintf("\n%v leads to %v.", f.Local, f.Remote)
	}
	return text
}
