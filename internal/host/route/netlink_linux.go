package route

import (
	"errors"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// A kernel speaks rtnetlink(7). Routes and rules have headers of one layout:
// family, the lengths of destination and source, TOS, table, two bytes that
// only routes use (protocol and scope), the type or action, and flags.
type kernel struct{ conn *netlink.Conn }

func withKernel(f func(kernel) error) error {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	return f(kernel{conn})
}

func familyOf(addr netip.Addr) uint8 {
	if addr.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// dump calls each for the objects of both IP families, in the kernel's order.
func (k kernel) dump(kind netlink.HeaderType, each func(header []byte, attributes *netlink.AttributeDecoder)) error {
	messages, err := k.conn.Execute(netlink.Message{
		Header: netlink.Header{Type: kind, Flags: netlink.Request | netlink.Dump}, Data: make([]byte, unix.SizeofRtMsg),
	})
	for _, m := range messages {
		if len(m.Data) < unix.SizeofRtMsg || m.Data[0] != unix.AF_INET && m.Data[0] != unix.AF_INET6 {
			continue
		}
		attributes, err := netlink.NewAttributeDecoder(m.Data[unix.SizeofRtMsg:])
		if err != nil {
			return err
		}
		each(m.Data[:unix.SizeofRtMsg], attributes)
	}
	return err
}

func (k kernel) change(kind netlink.HeaderType, flags netlink.HeaderFlags, header [unix.SizeofRtMsg]byte, e *netlink.AttributeEncoder) error {
	attributes, err := e.Encode()
	if err == nil {
		_, err = k.conn.Execute(netlink.Message{
			Header: netlink.Header{Type: kind, Flags: netlink.Request | netlink.Acknowledge | flags}, Data: append(header[:], attributes...),
		})
	}
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ENOENT) { // it went with its link
		return nil
	}
	return err
}

// A rule sends packets with a mark to a table.
type rule struct {
	family                uint8
	priority, mark, table uint32
}

func (k kernel) rules() (rules []rule, err error) {
	err = k.dump(unix.RTM_GETRULE, func(header []byte, a *netlink.AttributeDecoder) {
		r := rule{family: header[0]}
		for a.Next() {
			switch a.Type() {
			case unix.FRA_PRIORITY:
				r.priority = a.Uint32()
			case unix.FRA_FWMARK:
				r.mark = a.Uint32()
			case unix.FRA_TABLE:
				r.table = a.Uint32()
			}
		}
		rules = append(rules, r)
	})
	return rules, err
}

// addRule gives no priority, so the kernel puts it first after the local table.
func (k kernel) addRule(r rule) error { return k.changeRule(unix.RTM_NEWRULE, netlink.Create, r) }

func (k kernel) deleteRule(r rule) error { return k.changeRule(unix.RTM_DELRULE, 0, r) }

func (k kernel) changeRule(kind netlink.HeaderType, flags netlink.HeaderFlags, r rule) error {
	e := netlink.NewAttributeEncoder()
	e.Uint32(unix.FRA_FWMARK, r.mark)
	e.Uint32(unix.FRA_TABLE, r.table)
	return k.change(kind, flags, [unix.SizeofRtMsg]byte{0: r.family, 7: unix.FR_ACT_TO_TBL}, e)
}
