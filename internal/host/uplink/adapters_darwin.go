package uplink

import (
	"net"
	"net/netip"
	"strings"
	"syscall"

	"golang.org/x/net/route"

	"github.com/wgmux/wgmux/internal/host/routemsg"
)

// Adapters returns those that are up, in the order of their indexes.
func Adapters() (adapters []Adapter, err error) {
	dump, err := route.FetchRIB(syscall.AF_UNSPEC, route.RIBTypeRoute, 0)
	if err != nil {
		return nil, err
	}
	routes, err := routemsg.Routes(dump)
	if err != nil {
		return nil, err
	}
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, link := range links {
		if link.Flags&net.FlagUp == 0 {
			continue
		}
		a := Adapter{Name: link.Name, Loopback: link.Flags&net.FlagLoopback != 0, Virtual: strings.HasPrefix(link.Name, "utun")}
		addrs, _ := link.Addrs() // it may have gone since
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				a.Addresses = append(a.Addresses, prefix.Addr())
			}
		}
		for _, r := range routes {
			if r.Index == link.Index {
				a.Routes = append(a.Routes, Route{To: r.To, Gateway: r.Gateway, Scoped: r.Scoped})
			}
		}
		adapters = append(adapters, a)
	}
	return adapters, nil
}
