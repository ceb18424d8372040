package route

import (
	"fmt"

	"github.com/jsimonetti/rtnetlink/v2"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// facts holds what matters about each link and address. The kernel announces
// them again for a Wi-Fi scan or a renewed lifetime, and those are no news.
type facts map[string]string

// update notes a message, and reports whether it tells of a change.
func (f facts) update(m netlink.Message) (changed bool) {
	switch kind := m.Header.Type; kind {
	case unix.RTM_NEWLINK, unix.RTM_DELLINK:
		link, err := decodeLink(m.Data, unix.IFLA_IFNAME, unix.IFLA_MTU)
		if err != nil || link.Family != unix.AF_UNSPEC { // bridges report on their ports
			return false
		}
		flags := link.Flags & (unix.IFF_UP | unix.IFF_RUNNING | unix.IFF_LOWER_UP)
		state := fmt.Sprintln(flags, link.Attributes.Name, link.Attributes.MTU)
		up := kind == unix.RTM_NEWLINK && flags&unix.IFF_UP != 0
		return f.set(fmt.Sprintln("link", link.Index), state, up)
	case unix.RTM_NEWADDR, unix.RTM_DELADDR:
		addr := rtnetlink.AddressMessage{Attributes: &rtnetlink.AddressAttributes{}}
		if err := decode(&addr, m.Data, unix.SizeofIfAddrmsg, unix.IFA_ADDRESS, unix.IFA_LOCAL); err != nil {
			return false
		}
		name := fmt.Sprintln("address", addr.Index, addr.PrefixLength, addr.Attributes.Address, addr.Attributes.Local)
		usable := kind == unix.RTM_NEWADDR && addr.Flags&unix.IFA_F_TENTATIVE == 0
		return f.set(name, "usable", usable)
	case unix.RTM_NEWROUTE, unix.RTM_DELROUTE:
		var r rtnetlink.RouteMessage
		if err := decode(&r, m.Data, unix.SizeofRtMsg); err != nil {
			return false
		}
		// The local table only mirrors the addresses.
		return r.Table != unix.RT_TABLE_LOCAL && r.Flags&unix.RTM_F_CLONED == 0
	case unix.RTM_NEWRULE, unix.RTM_DELRULE:
		return true
	}
	return false
}

func (f facts) set(name, state string, exists bool) (changed bool) {
	before, existed := f[name]
	if !exists {
		delete(f, name)
		return existed
	}
	f[name] = state
	return state != before
}
