package route

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/firewall"
)

// A snapshot is the rules, in the kernel's order, and the routes of all tables.
type snapshot struct {
	rules  []rule
	routes []route
}

func takeSnapshot() (s snapshot, err error) {
	err = withKernel(func(k kernel) error {
		s, err = k.snapshot()
		return err
	})
	return s, err
}

func (k kernel) snapshot() (snapshot, error) {
	routes, routesErr := k.routes()
	rules, rulesErr := k.rules()
	return snapshot{rules, routes}, errors.Join(routesErr, rulesErr)
}

// LeadsOut reports whether there is a route to an endpoint outside the tunnel.
// In doubt, and off Linux, there is.
func LeadsOut(to firewall.Endpoint, mark uint32, tunnel string) bool {
	if exit, err := device(to, mark); err == nil && exit != tunnel {
		return true
	}
	s, err := takeSnapshot()
	_, found := s.outside(to, mark, indexOf(tunnel))
	return found || err != nil
}

// outside returns the route that a marked packet of this process would take if
// the tunnel and its detour did not exist. The kernel cannot be asked that, so
// this walks the rules as it does.
func (s snapshot) outside(to firewall.Endpoint, mark uint32, tunnelIndex int) (route, bool) {
	addr := to.Addr.Addr().Unmap()
	var skipTo uint32
	for _, r := range s.rules {
		applies := r.family == familyOf(addr) && r.priority >= skipTo && r.selects(to, mark) != r.inverted
		if !applies || r.table == tableOf(mark) || r.table == unix.RT_TABLE_LOCAL {
			continue
		}
		switch r.action {
		case unix.FR_ACT_NOP:
			continue
		case unix.FR_ACT_GOTO:
			skipTo = r.target
			continue
		case unix.FR_ACT_TO_TBL:
		default:
			return route{}, false
		}
		best, found := s.best(r.table, addr, tunnelIndex)
		switch {
		case !found || best.kind == unix.RTN_THROW:
		case best.kind == unix.RTN_UNICAST && best.to.Bits() > r.suppress:
			return best, true
		case best.kind != unix.RTN_UNICAST && !s.leadsInto(r.table, tunnelIndex):
			return route{}, false // another program's kill switch, and not the tunnel's own
		}
	}
	return route{}, false
}

func (s snapshot) leadsInto(table uint32, tunnelIndex int) bool {
	return tunnelIndex != 0 && slices.ContainsFunc(s.routes, func(r route) bool { return r.table == table && int(r.device) == tunnelIndex })
}

// indexOf returns 0 for an interface that does not exist.
func indexOf(name string) int {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return 0
	}
	return link.Index
}

// selects is for a socket that has no source address or device yet.
func (r rule) selects(to firewall.Endpoint, mark uint32) bool {
	within := func(n uint32, span [2]uint32) bool { return span[0] <= n && n <= span[1] }
	anyPort := [2]uint32{}
	switch {
	case r.special, r.from.Bits() > 0, r.out != "", r.sourcePorts != anyPort:
		return false
	case r.in != "" && r.in != "lo":
		return false
	case r.to.IsValid() && !r.to.Contains(to.Addr.Addr().Unmap()):
		return false
	case r.protocol != 0 && r.protocol != protocolOf(to):
		return false
	case r.ports != anyPort && !within(uint32(to.Addr.Port()), r.ports):
		return false
	case r.hasUsers && !within(uint32(os.Geteuid()), r.users):
		return false
	}
	return r.mark.Passes(mark)
}

func protocolOf(e firewall.Endpoint) uint8 {
	if e.Protocol == firewall.TCP {
		return unix.IPPROTO_TCP
	}
	return unix.IPPROTO_UDP
}

// best returns the route that a table would pick with no tunnel.
func (s snapshot) best(table uint32, addr netip.Addr, tunnelIndex int) (best route, found bool) {
	for _, r := range s.routes {
		intoTunnel := tunnelIndex != 0 && int(r.device) == tunnelIndex
		if r.table != table || !r.to.Contains(addr) || intoTunnel {
			continue
		}
		if !found || r.preferredTo(best) {
			best = r
			found = true
		}
	}
	return best, found
}

func (r route) preferredTo(other route) bool {
	if r.to.Bits() != other.to.Bits() {
		return r.to.Bits() > other.to.Bits()
	}
	return r.metric < other.metric
}
