package route

import (
	"encoding/binary"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// A route is a unicast one, with one next hop.
type route struct {
	to                    netip.Prefix
	table, metric, device uint32
	scope                 uint8
	onLink                bool
	// Attributes as the kernel gave them; via is a gateway of the other family.
	gateway, via, source, metrics string
}

func (k kernel) routes() (routes []route, err error) {
	err = k.dump(unix.RTM_GETROUTE, func(header []byte, a *netlink.AttributeDecoder) {
		flags := binary.NativeEndian.Uint32(header[8:])
		if header[7] != unix.RTN_UNICAST || flags&(unix.RTM_F_CLONED|unix.RTNH_F_DEAD) != 0 {
			return
		}
		r := route{to: netip.PrefixFrom(netip.IPv6Unspecified(), int(header[1])), scope: header[6], onLink: flags&unix.RTNH_F_ONLINK != 0}
		if header[0] == unix.AF_INET {
			r.to = netip.PrefixFrom(netip.IPv4Unspecified(), int(header[1]))
		}
		r.read(a)
		routes = append(routes, r)
	})
	return routes, err
}

func (r *route) read(a *netlink.AttributeDecoder) {
	for a.Next() {
		switch a.Type() {
		case unix.RTA_DST:
			addr, _ := netip.AddrFromSlice(a.Bytes())
			r.to = netip.PrefixFrom(addr, r.to.Bits())
		case unix.RTA_TABLE:
			r.table = a.Uint32()
		case unix.RTA_PRIORITY:
			r.metric = a.Uint32()
		case unix.RTA_OIF:
			r.device = a.Uint32()
		case unix.RTA_GATEWAY:
			r.gateway = string(a.Bytes())
		case unix.RTA_VIA:
			r.via = string(a.Bytes())
		case unix.RTA_PREFSRC:
			r.source = string(a.Bytes())
		case unix.RTA_METRICS:
			r.metrics = string(a.Bytes())
		case unix.RTA_MULTIPATH:
			r.readFirstHop(a.Bytes())
		}
	}
}

// readFirstHop takes the first live one in a list of struct rtnexthop: a length,
// flags, a weight, the device, and then attributes.
func (r *route) readFirstHop(b []byte) {
	for len(b) >= unix.SizeofRtNexthop {
		length, flags := int(binary.NativeEndian.Uint16(b)), b[2]
		if length < unix.SizeofRtNexthop || length > len(b) {
			return
		}
		if a, err := netlink.NewAttributeDecoder(b[unix.SizeofRtNexthop:length]); err == nil && flags&unix.RTNH_F_DEAD == 0 {
			r.device, r.onLink = binary.NativeEndian.Uint32(b[4:]), flags&unix.RTNH_F_ONLINK != 0
			r.read(a)
			return
		}
		b = b[length:]
	}
}

// bestOutside returns the route that the main table would pick with no tunnel.
func bestOutside(routes []route, addr netip.Addr, tunnelIndex int) (best route, found bool) {
	for _, r := range routes {
		if r.table != unix.RT_TABLE_MAIN || !r.to.Contains(addr) || tunnelIndex != 0 && int(r.device) == tunnelIndex {
			continue
		}
		if !found || r.to.Bits() > best.to.Bits() || r.to.Bits() == best.to.Bits() && r.metric < best.metric {
			best, found = r, true
		}
	}
	return best, found
}

func (k kernel) replaceRoute(r route) error {
	return k.changeRoute(unix.RTM_NEWROUTE, netlink.Create|netlink.Replace, r)
}

func (k kernel) deleteRoute(r route) error { return k.changeRoute(unix.RTM_DELROUTE, 0, r) }

func (k kernel) changeRoute(kind netlink.HeaderType, flags netlink.HeaderFlags, r route) error {
	header := [unix.SizeofRtMsg]byte{0: familyOf(r.to.Addr()), 1: byte(r.to.Bits()), 5: unix.RTPROT_STATIC, 6: r.scope, 7: unix.RTN_UNICAST}
	if r.onLink {
		binary.NativeEndian.PutUint32(header[8:], unix.RTNH_F_ONLINK)
	}
	e := netlink.NewAttributeEncoder()
	e.Bytes(unix.RTA_DST, r.to.Addr().AsSlice())
	e.Uint32(unix.RTA_TABLE, r.table)
	e.Uint32(unix.RTA_PRIORITY, r.metric)
	e.Uint32(unix.RTA_OIF, r.device)
	for kind, value := range map[uint16]string{unix.RTA_GATEWAY: r.gateway, unix.RTA_VIA: r.via, unix.RTA_PREFSRC: r.source, unix.RTA_METRICS: r.metrics} {
		if value != "" {
			e.Bytes(kind, []byte(value))
		}
	}
	return k.change(kind, flags, header, e)
}
