package route

import (
	"net"
	"net/netip"
	"slices"

	"github.com/jsimonetti/rtnetlink/v2"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// A route has one next hop, or is of a kind that ends a look-up, such as a blackhole.
type route struct {
	to                    netip.Prefix
	table, metric, device uint32
	kind, scope           uint8
	onLink                bool
	source, gateway       netip.Addr
	via                   netip.Addr // a gateway of the other family
	// options is RTA_METRICS as the kernel gave it. Package rtnetlink would drop
	// most, such as the hop limit, the congestion control and a lock on the MTU.
	options string
}

func (k kernel) routes() ([]route, error) {
	messages, err := k.dumpIP(unix.RTM_GETROUTE, &rtnetlink.RouteMessage{})
	if err != nil {
		return nil, err
	}
	var routes []route
	for _, message := range messages {
		r, usable, err := decodeRoute(message.Data)
		if err != nil {
			return routes, err
		}
		if usable {
			routes = append(routes, r)
		}
	}
	return routes, nil
}

func decodeRoute(message []byte) (r route, usable bool, err error) {
	var m rtnetlink.RouteMessage
	if err := m.UnmarshalBinary(message); err != nil { // it skips attributes that it does not know
		return route{}, false, err
	}
	kinds := []uint8{unix.RTN_UNICAST, unix.RTN_THROW, unix.RTN_BLACKHOLE, unix.RTN_UNREACHABLE, unix.RTN_PROHIBIT}
	if !slices.Contains(kinds, m.Type) || m.Flags&(unix.RTM_F_CLONED|unix.RTNH_F_DEAD) != 0 {
		return route{}, false, nil
	}
	r = route{
		to:     destination(m),
		table:  m.Attributes.Table, // the header's has only 8 bits
		metric: m.Attributes.Priority,
		kind:   m.Type,
		scope:  m.Scope,
		source: addrOf(m.Attributes.Src),
	}
	next := firstLiveHop(m)
	r.device = next.Hop.IfIndex
	r.onLink = next.Hop.Flags&unix.RTNH_F_ONLINK != 0
	r.gateway = addrOf(next.Gateway)
	if next.Via != nil {
		r.via = addrOf(next.Via.Addr)
	}
	options, err := pick(message, unix.SizeofRtMsg, unix.RTA_METRICS)
	if len(options) > 0 {
		r.options = string(options[0].Data)
	}
	return r, true, err
}

func destination(m rtnetlink.RouteMessage) netip.Prefix {
	bits := int(m.DstLength)
	switch {
	case m.Attributes.Dst != nil:
		return netip.PrefixFrom(addrOf(m.Attributes.Dst), bits)
	case m.Family == unix.AF_INET:
		return netip.PrefixFrom(netip.IPv4Unspecified(), bits)
	default:
		return netip.PrefixFrom(netip.IPv6Unspecified(), bits)
	}
}

// firstLiveHop treats a route that has one hop like one that has several.
func firstLiveHop(m rtnetlink.RouteMessage) rtnetlink.NextHop {
	for _, next := range m.Attributes.Multipath {
		if next.Hop.Flags&unix.RTNH_F_DEAD == 0 {
			return next
		}
	}
	return rtnetlink.NextHop{
		Hop:     rtnetlink.RTNextHop{IfIndex: m.Attributes.OutIface, Flags: uint8(m.Flags)},
		Gateway: m.Attributes.Gateway,
		Via:     m.Attributes.Via,
	}
}

// addrOf returns the zero Addr for nil.
func addrOf(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip)
	return addr
}

func (k kernel) replaceRoute(r route) error {
	return k.changeRoute(unix.RTM_NEWROUTE, netlink.Create|netlink.Replace, r)
}

func (k kernel) deleteRoute(r route) error { return k.changeRoute(unix.RTM_DELROUTE, 0, r) }

func (k kernel) changeRoute(kind netlink.HeaderType, flags netlink.HeaderFlags, r route) error {
	m := rtnetlink.RouteMessage{
		Family:    familyOf(r.to.Addr()),
		DstLength: uint8(r.to.Bits()),
		Protocol:  unix.RTPROT_STATIC,
		Scope:     r.scope,
		Type:      r.kind,
		Attributes: rtnetlink.RouteAttributes{
			Dst:      r.to.Addr().AsSlice(),
			Src:      r.source.AsSlice(),
			OutIface: r.device,
			Priority: r.metric,
			Table:    r.table,
		},
	}
	if r.onLink {
		m.Flags = unix.RTNH_F_ONLINK
	}
	if r.via.IsValid() {
		m.Attributes.Via = &rtnetlink.RouteVia{Family: uint16(familyOf(r.via)), Addr: r.via.AsSlice()}
	}
	var extra []netlink.Attribute
	if r.gateway.IsValid() { // the message's own field would shorten ::ffff:192.0.2.1 to 4 bytes
		extra = append(extra, netlink.Attribute{Type: unix.RTA_GATEWAY, Data: r.gateway.AsSlice()})
	}
	if r.options != "" {
		extra = append(extra, netlink.Attribute{Type: unix.RTA_METRICS, Data: []byte(r.options)})
	}
	return k.change(kind, flags, &m, extra...)
}
