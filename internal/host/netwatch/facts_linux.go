package netwatch

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// facts holds what matters about each link and address. The kernel announces
// them again for a Wi-Fi scan or a renewed lifetime, and those are no news.
type facts map[string]string

// news notes a message, and reports whether it tells of a change.
func (f facts) news(m netlink.Message) bool {
	switch kind, b := m.Header.Type, m.Data; kind {
	case unix.RTM_NEWLINK, unix.RTM_DELLINK:
		if len(b) < unix.SizeofIfInfomsg || b[0] != unix.AF_UNSPEC { // bridges report on their ports
			return false
		}
		index, flags := binary.NativeEndian.Uint32(b[4:]), binary.NativeEndian.Uint32(b[8:])&(unix.IFF_UP|unix.IFF_RUNNING|unix.IFF_LOWER_UP)
		state := fmt.Sprint(flags, pick(b[unix.SizeofIfInfomsg:], unix.IFLA_IFNAME, unix.IFLA_MTU))
		return f.note(fmt.Sprint("link", index), state, kind == unix.RTM_NEWLINK && flags&unix.IFF_UP != 0)
	case unix.RTM_NEWADDR, unix.RTM_DELADDR:
		if len(b) < unix.SizeofIfAddrmsg {
			return false
		}
		bits, flags, index := b[1], b[2], binary.NativeEndian.Uint32(b[4:])
		name := fmt.Sprint("address", index, bits, pick(b[unix.SizeofIfAddrmsg:], unix.IFA_ADDRESS, unix.IFA_LOCAL))
		return f.note(name, "usable", kind == unix.RTM_NEWADDR && flags&unix.IFA_F_TENTATIVE == 0)
	case unix.RTM_NEWROUTE, unix.RTM_DELROUTE:
		if len(b) < unix.SizeofRtMsg {
			return false
		}
		// The local table only mirrors the addresses.
		table, flags := b[4], binary.NativeEndian.Uint32(b[8:])
		return table != unix.RT_TABLE_LOCAL && flags&unix.RTM_F_CLONED == 0
	case unix.RTM_NEWRULE, unix.RTM_DELRULE:
		return true
	}
	return false
}

func (f facts) note(name, state string, exists bool) (changed bool) {
	before, existed := f[name]
	if !exists {
		delete(f, name)
		return existed
	}
	f[name] = state
	return state != before
}

// pick returns the values of some attributes.
func pick(attributes []byte, types ...uint16) (values [][]byte) {
	d, err := netlink.NewAttributeDecoder(attributes)
	for err == nil && d.Next() {
		if slices.Contains(types, d.Type()) {
			values = append(values, d.Bytes())
		}
	}
	return values
}
