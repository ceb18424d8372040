package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/resolve"
	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/host/wgdevice"
)

const (
	maxLeaksShown = 5
	// repairPause keeps a program that undoes each repair from using up the processor.
	repairPause = 100 * time.Millisecond
)

// An inspector keeps checking that what should enter the tunnel does.
type inspector struct {
	*quickTunnel
	keeper   *route.Keeper
	audit    *route.Audit
	lastTold time.Time // of a repair
	hadDNS   bool      // the system used the config's servers at the last look
}

func (q *quickTunnel) newInspector(audit *route.Audit) (*inspector, error) {
	f := q.file
	keeper, keeperErr := route.NewKeeper(q.host.tunnel, q.changes.FwMark, f.Addresses, f.Routed())
	auditErr := audit.Start(f.AllowedIPs(), slices.Contains([]string{"", "auto", "main"}, f.Table))
	if err := errors.Join(keeperErr, auditErr); err != nil {
		return nil, fmt.Errorf("reading the tunnel's routes: %w", err)
	}
	return &inspector{quickTunnel: q, keeper: keeper, audit: audit}, nil
}

// run looks at the routes after each change, and at DNS, which announces none, every second.
func (i *inspector) run(ctx context.Context, changed <-chan struct{}) {
	for news := true; ; {
		if news {
			i.checkRoutes()
			time.Sleep(repairPause)
		}
		i.checkDNS(ctx)
		select {
		case <-ctx.Done():
			return
		case <-changed:
			news = true
		case <-time.After(calmPoll):
			news = false
		}
	}
}

func (i *inspector) checkRoutes() {
	repaired, repairErr := i.keeper.Repair()
	if len(repaired) > 0 {
		i.tellRepair(strings.Join(repaired, " and "))
	}
	leaks, err := i.audit.Leaks()
	var warnings []string
	if err := errors.Join(repairErr, err); err != nil {
		warnings = append(warnings, "traffic may leak: "+strings.Join(strings.Fields(err.Error()), " "))
	}
	for _, leak := range leaks[:min(len(leaks), maxLeaksShown)] {
		warnings = append(warnings, fmt.Sprintf(`traffic %s %s; another route or rule wins, which "ip route" or "ip rule" shows`, leak.What, i.beside(leak.Device)))
	}
	if len(leaks) > maxLeaksShown {
		warnings = append(warnings, fmt.Sprintf("so does traffic on %d more routes", len(leaks)-maxLeaksShown))
	}
	i.host.notice("routes", slices.Concat(warnings, i.otherFamily(), i.loopsOfTwo())...)
}

func (i *inspector) tellRepair(what string) {
	if time.Since(i.lastTold) > time.Second {
		i.lastTold = time.Now()
		i.log.Warn(fmt.Sprintf("another program changed the %s of %s; put that back, but traffic may have leaked meanwhile", what, i.host.tunnel))
	}
}

func (i *inspector) beside(device string) string {
	if i.host.killSwitch {
		return "would leak by " + device + ", outside the tunnel, so the kill switch blocks it"
	}
	return "leaks by " + device + ", outside the tunnel"
}

func (i *inspector) isFull() bool {
	return route.MostOf(route.Internet4, i.audit.Expected) || route.MostOf(route.Internet6, i.audit.Expected)
}

// otherFamily warns if the tunnel takes all of one family, and the network has the other.
func (i *inspector) otherFamily() (warnings []string) {
	if !i.isFull() || i.host.killSwitch {
		return nil
	}
	for _, family := range []struct {
		name, all string
		internet  netip.Prefix
	}{{"IPv4", "0.0.0.0/0", route.Internet4}, {"IPv6", "::/0", route.Internet6}} {
		exit := route.ExitTo(family.internet)
		if exit != "" && exit != i.host.tunnel && !route.MostOf(family.internet, i.audit.Expected) {
			warnings = append(warnings, fmt.Sprintf("%s traffic %s; add %s to AllowedIPs, or use --kill-switch", family.name, i.beside(exit), family.all))
		}
	}
	return warnings
}

// loopsOfTwo finds another WireGuard that carries our packets, while its own enter our tunnel.
func (i *inspector) loopsOfTwo() []string {
	for _, e := range i.host.remotes() {
		outer, _ := route.Device(e, i.host.currentMark()) // no route, no loop
		if outer == i.host.tunnel || !route.IsWireGuard(outer) {
			continue
		}
		device, err := wgdevice.Read(outer)
		if err != nil {
			continue
		}
		for _, p := range device.Peers {
			to := firewall.Endpoint{Addr: p.Endpoint.AddrPort()}
			if exit, _ := route.Device(to, uint32(device.FirewallMark)); exit == i.host.tunnel {
				return []string{fmt.Sprintf("routing loop: wgmux's packets enter %s, and its packets enter %s; route %v around the tunnel",
					outer, exit, to.Addr.Addr().Unmap())}
			}
		}
	}
	return nil
}

func (i *inspector) checkDNS(ctx context.Context) {
	own := i.file.Resolvers()
	used := resolve.InUse(own)
	hasOwn := slices.ContainsFunc(used, func(server netip.Addr) bool { return slices.Contains(own, server) })
	if i.hadDNS && !hasOwn && i.tunnel.SetDNSAgain(ctx, i.file) {
		if again := resolve.InUse(own); !slices.Equal(again, used) {
			i.tellRepair("DNS servers")
			return
		}
	}
	i.hadDNS = hasOwn
	replaced := len(own) > 0 && !hasOwn
	fix := "set DNS in the config to a server that the tunnel reaches"
	if replaced {
		fix = "another program has replaced the config's DNS servers"
	}
	var warnings []string
	for _, server := range used {
		switch exit := route.Exit(server); {
		case exit == i.host.tunnel && replaced && len(i.file.DNS) > 0:
			warnings = append(warnings, fmt.Sprintf("DNS goes to %v; %s", server, fix))
		case exit != "" && exit != i.host.tunnel && (replaced || i.isFull()):
			warnings = append(warnings, fmt.Sprintf("DNS to %v %s; %s", server, i.beside(exit), fix))
		}
	}
	i.host.notice("dns", warnings...)
}

// notePublicLAN names a network that the user may take for a part of the LAN.
func (q *quickTunnel) notePublicLAN() {
	links, _ := net.Interfaces() // it is only a remark
	for _, link := range links {
		for _, p := range route.AddressesOf(&link) {
			hasNeighbours := p.Addr().BitLen()-p.Bits() > 2
			if link.Name != q.host.tunnel && hasNeighbours && p.Addr().IsGlobalUnicast() && !p.Addr().IsPrivate() {
				q.user.Note(fmt.Sprintf("--allow-lan does not cover %v on %s, since a hostile network could claim any public range. Use the hosts' private addresses.",
					p.Masked(), link.Name))
				return
			}
		}
	}
}
