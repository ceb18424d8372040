package tunnel

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/daemon/doctor/inside"
	"github.com/wgmux/wgmux/internal/host/resolve"
	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/host/uplink"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/multiplexer"
)

// followData sends data through the tunnel to a peer that has a working candidate.
func (in *instance) followData(ctx context.Context, p *peer, found doctor.Report) []inside.Check {
	t := inside.Tunnel{}
	for _, f := range found.Findings {
		t.RoundTrip = max(t.RoundTrip, time.Duration(f.RoundTripMS*float64(time.Millisecond)))
	}
	if in.alone {
		return in.followAlone(ctx, p, t)
	}
	before := p.client.Status()
	checks := in.followLive(ctx, p, t)
	if inside.AnyFailed(checks) && p.client.Status().Commits != before.Commits { // a move may have lost them
		checks = in.followLive(ctx, p, t)
	}
	return checks
}

func (in *instance) followLive(ctx context.Context, p *peer, t inside.Tunnel) []inside.Check {
	status := p.client.Status()
	if r := in.host.rootless.Load(); r != nil && status.State == multiplexer.Connected {
		t.Relay = status.Endpoint.Addr.Addr()
		return r.followData(ctx, t)
	}
	if uplink.Binds && status.State == multiplexer.Connected {
		return inside.Untested(errors.New("only on Linux can the doctor ping through an interface; try a web page"))
	}
	link, _ := net.InterfaceByName(in.host.tunnel)
	if link == nil || status.State != multiplexer.Connected {
		return inside.Untested(errors.New("the tunnel is not connected, or its interface is unknown"))
	}
	live, err := wgconf.Load(link.Name)
	if err != nil {
		return inside.Untested(err)
	}
	server, err := live.Peer(p.env.ServerKey.String())
	if err != nil {
		return inside.Untested(err)
	}
	t.Addresses = route.AddressesOf(link)
	t.AllowedIPs = server.AllowedIPs
	t.Relay = status.Endpoint.Addr.Addr()
	t.MTU = link.MTU
	// DNS is the business of the peer that leads to it, or that takes everything.
	full := route.MostOf(route.Internet4, t.AllowedIPs) || route.MostOf(route.Internet6, t.AllowedIPs)
	used := resolve.InUse(in.plan.tunnelDNS)
	t.OwnDNS = slices.ContainsFunc(used, func(a netip.Addr) bool { return slices.Contains(in.plan.tunnelDNS, a) })
	leadsThere := slices.ContainsFunc(t.AllowedIPs, func(allowed netip.Prefix) bool { return slices.ContainsFunc(used, allowed.Contains) })
	if full || leadsThere || (t.OwnDNS && len(live.Peers) == 1) {
		t.DNS = used
	}
	return t.ThroughInterface(ctx, link.Name)
}

func (in *instance) followAlone(ctx context.Context, p *peer, t inside.Tunnel) []inside.Check {
	wg := in.plan.wg
	if wg == nil || len(wg.Addresses) == 0 {
		return inside.Untested(errors.New("that takes a config file with an Address, or a running tunnel"))
	}
	keys := in.keys(p, in.plan.WireGuard)
	keys.Idle = true
	id, err := keys.Identity()
	if err != nil {
		return inside.Untested(err)
	}
	server, err := wg.Peer(p.env.ServerKey.String())
	if err != nil {
		return inside.Untested(err)
	}
	t.Addresses = wg.Addresses
	t.AllowedIPs = server.AllowedIPs
	t.DNS = wg.Resolvers()
	t.OwnDNS = true
	t.MTU = min(p.client.MTU(), cmp.Or(wg.MTU, p.client.MTU()))
	t.Relay, _ = netip.ParseAddr(p.hosts()[0]) // a name does not help
	return t.ThroughDevice(ctx, id, p.client.Bind())
}
