package tunnel

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/resolve"
	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

const (
	dialTimeout = 5 * time.Second
	// guessRetry is for a network whose DNS servers are known later than its routes.
	guessRetry = 5 * time.Second
)

// dialOutside connects by TCP past the tunnel, and through the kill switch.
func (h *host) dialOutside(ctx context.Context, _, address string) (net.Conn, error) {
	name, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return nil, errors.New("want host:port")
	}
	addrs, err := h.resolver.Lookup(ctx, name)
	allow := h.firewall.Hook()
	for _, addr := range addrs {
		to := firewall.Endpoint{Addr: netip.AddrPortFrom(addr, uint16(number)), Protocol: firewall.TCP}
		if err = allow([]firewall.Endpoint{to}); err != nil {
			break
		}
		limited, cancel := context.WithTimeout(ctx, dialTimeout)
		var conn net.Conn
		conn, err = transport.Dialer{Endpoint: to, Bypass: h.bypass}.Dial(limited)
		cancel()
		if err == nil {
			return &allowedConn{Conn: conn, allow: allow}, nil
		}
	}
	return nil, errors.Join(err, allow(nil))
}

// An allowedConn takes its hole in the firewall along.
type allowedConn struct {
	net.Conn
	allow firewall.Hook
}

func (c *allowedConn) Close() error { return errors.Join(c.Conn.Close(), c.allow(nil)) }

// followNAT64 returns once the present network is dealt with, and goes on until ctx ends.
func (h *host) followNAT64(ctx context.Context) {
	guessed := h.translate(ctx)
	go func() {
		for {
			var retry <-chan time.Time
			if guessed && !h.connected() {
				retry = time.After(guessRetry)
			}
			select {
			case <-ctx.Done():
				return
			case <-h.moved:
			case <-retry:
			}
			guessed = h.translate(ctx)
		}
	}()
}

// translate sends the peers whose IPv4 addresses have no route through the
// network's NAT64. It reports whether it had to guess the prefix.
func (h *host) translate(ctx context.Context) (guessed bool) {
	leadsOut := func(e firewall.Endpoint) bool { return route.LeadsOut(e, h.currentMark(), h.tunnel) }
	var prefix netip.Prefix
	for _, p := range *h.peers.Load() {
		remotes := p.engine.IPv4Remotes()
		if len(remotes) == 0 || slices.ContainsFunc(remotes, leadsOut) {
			p.engine.Translate(netip.Prefix{})
			continue
		}
		usual := resolve.Embed(resolve.WellKnownNAT64, remotes[0].Addr.Addr())
		if !leadsOut(firewall.Endpoint{Addr: netip.AddrPortFrom(usual, remotes[0].Addr.Port())}) {
			continue // there is no network at all
		}
		if !prefix.IsValid() {
			prefix, guessed = h.findNAT64(ctx)
		}
		if p.engine.Translate(prefix) {
			h.log.Info("this network has no IPv4, so trying its NAT64", "prefix", prefix, "guessed", guessed)
		}
	}
	return guessed
}

func (h *host) findNAT64(ctx context.Context) (prefix netip.Prefix, guessed bool) {
	prefix, err := h.resolver.NAT64(ctx)
	switch {
	case err == nil:
		h.nat64 = prefix
		return prefix, false
	case h.nat64.IsValid() && h.connected(): // it works, whatever DNS does now
		return h.nat64, false
	}
	h.nat64 = resolve.WellKnownNAT64
	return h.nat64, true
}

func (h *host) connected() bool {
	return slices.ContainsFunc(*h.peers.Load(), func(p *peer) bool { return p.client.Status().State == multiplexer.Connected })
}

// poke leaves one signal in a channel that has room for one.
func poke(signals chan<- struct{}) {
	select {
	case signals <- struct{}{}:
	default:
	}
}
