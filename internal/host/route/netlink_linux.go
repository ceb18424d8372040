package route

import (
	"encoding"
	"errors"
	"net/netip"
	"slices"

	"github.com/jsimonetti/rtnetlink/v2"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// A kernel speaks rtnetlink(7). It uses package rtnetlink's messages but not its
// Conn, which fails a whole dump for one attribute that it does not expect, such
// as the mask that Linux 6.15 added to every rule on a port.
type kernel struct{ conn *netlink.Conn }

func dialKernel() (kernel, error) {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	return kernel{conn}, err
}

func withKernel(f func(kernel) error) error {
	k, err := dialKernel()
	if err != nil {
		return err
	}
	defer k.conn.Close()
	return f(k)
}

// execute sends a request, with any attributes for which it has no field.
func (k kernel) execute(kind netlink.HeaderType, flags netlink.HeaderFlags, request encoding.BinaryMarshaler, extra ...netlink.Attribute) ([]netlink.Message, error) {
	data, err := request.MarshalBinary()
	if err != nil {
		return nil, err
	}
	tail, err := netlink.MarshalAttributes(extra)
	if err != nil {
		return nil, err
	}
	return k.conn.Execute(netlink.Message{
		Header: netlink.Header{Type: kind, Flags: netlink.Request | flags},
		Data:   append(data, tail...),
	})
}

// dumpIP returns the routes or rules of both IP families, in the kernel's order.
func (k kernel) dumpIP(kind netlink.HeaderType, request encoding.BinaryMarshaler) ([]netlink.Message, error) {
	messages, err := k.execute(kind, netlink.Dump, request)
	return slices.DeleteFunc(messages, func(m netlink.Message) bool { return !isIP(m) }), err
}

// isIP reads the family, with which every message starts.
func isIP(m netlink.Message) bool {
	return len(m.Data) > 0 && (m.Data[0] == unix.AF_INET || m.Data[0] == unix.AF_INET6)
}

func (k kernel) change(kind netlink.HeaderType, flags netlink.HeaderFlags, request encoding.BinaryMarshaler, extra ...netlink.Attribute) error {
	_, err := k.execute(kind, netlink.Acknowledge|flags, request, extra...)
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ENOENT) { // it went with its link
		return nil
	}
	return err
}

var errShort = errors.New("short reply from the kernel")

// pick returns some attributes of a message.
func pick(message []byte, headerSize int, types ...uint16) ([]netlink.Attribute, error) {
	if len(message) < headerSize {
		return nil, errShort
	}
	d, err := netlink.NewAttributeDecoder(message[headerSize:])
	if err != nil {
		return nil, err
	}
	var picked []netlink.Attribute
	for d.Next() {
		if slices.Contains(types, d.Type()) {
			picked = append(picked, netlink.Attribute{Type: d.Type(), Data: d.Bytes()})
		}
	}
	return picked, d.Err()
}

// decode reads a message's header and only the given attributes, so that what a
// later kernel adds cannot make it fail.
func decode(into encoding.BinaryUnmarshaler, message []byte, headerSize int, types ...uint16) error {
	picked, err := pick(message, headerSize, types...)
	if err != nil {
		return err
	}
	attributes, err := netlink.MarshalAttributes(picked)
	if err != nil {
		return err
	}
	return into.UnmarshalBinary(slices.Concat(message[:headerSize], attributes))
}

// decodeLink never leaves Attributes nil.
func decodeLink(message []byte, types ...uint16) (rtnetlink.LinkMessage, error) {
	link := rtnetlink.LinkMessage{Attributes: &rtnetlink.LinkAttributes{}}
	err := decode(&link, message, unix.SizeofIfInfomsg, types...)
	return link, err
}

func familyOf(addr netip.Addr) uint8 {
	if addr.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}
