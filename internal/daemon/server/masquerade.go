package server

import (
	"context"
	"log/slog"
	"net/netip"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/host/udpport"
	"github.com/wgmux/wgmux/transport"
)

// A forwarder leads to WireGuard, also where a firewall masquerades loopback.
// WireGuard then sees clients at one of the machine's other addresses, and
// answers from that one, which matches no flow. So packets are sent there too.
type forwarder struct {
	given  netip.AddrPort
	log    *slog.Logger
	source netip.Addr // what the firewall was last seen to give; zero for no change
	detour atomic.Pointer[netip.AddrPort]
}

func (f *forwarder) candidate() transport.Candidate {
	c := transport.UDP(f.given.String())
	dial := c.Dial
	c.Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
		if detour := f.detour.Load(); detour != nil {
			d.Endpoint.Addr = *detour
		}
		return dial(ctx, d)
	}
	return c
}

// watch looks once, and then until ctx ends, since WireGuard's own hooks may add the rule.
func (f *forwarder) watch(ctx context.Context) {
	if addr := f.given.Addr(); runtime.GOOS != "linux" || !addr.Is4() || !addr.IsLoopback() {
		return
	}
	f.look()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(peerInterval):
				f.look()
			}
		}
	}()
}

func (f *forwarder) look() {
	const fix = "limit that rule to the uplink, or to the tunnel's addresses"
	source, err := udpport.Masquerade(f.given.Addr())
	if err != nil || source == f.source {
		return
	}
	f.source = source
	var detour *netip.AddrPort
	switch anywhere, everywhere := udpport.Bound(f.given.Port()); {
	case !source.IsValid():
	case anywhere && !everywhere: // a socket on loopback alone answers from there
	case !udpport.IsLocal(source):
		f.log.Warn("the firewall gives loopback's packets a foreign source, so WireGuard's answers may be lost; "+fix, "source", source)
	default:
		detour = new(netip.AddrPortFrom(source, f.given.Port()))
		f.log.Warn("the firewall masquerades loopback, so all clients reach WireGuard at and from one address; "+fix, "address", source)
	}
	f.detour.Store(detour)
}
