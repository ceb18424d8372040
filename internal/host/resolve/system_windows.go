package resolve

import (
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/windows"

	"github.com/wgmux/wgmux/internal/host/uplink"
)

func thisSystem() system {
	dir, _ := windows.GetSystemDirectory() // without it there is no hosts file
	return system{root: os.DirFS(dir), hostsFile: "drivers/etc/hosts", tunnels: liveTunnels, native: adapterServers}
}

// adapterServers lists the servers of adapters that have a gateway, and are no VPN's.
func adapterServers() (servers []netip.Addr) {
	adapters, _ := uplink.Adapters() // then the remembered ones must do
	for _, a := range adapters {
		if !a.Virtual && slices.ContainsFunc(a.Routes, leadsOut) {
			servers = append(servers, a.DNS...)
		}
	}
	return distinct(slices.DeleteFunc(servers, func(addr netip.Addr) bool { return !usable(addr) }))
}

// leadsOut also holds for a modem's default route, which has no gateway.
func leadsOut(r uplink.Route) bool { return r.Gateway.IsValid() || r.To.Bits() == 0 }
