package route

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"strconv"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/firewall"
)

func device(to firewall.Endpoint, mark uint32) (string, error) {
	addr := to.Addr.Addr().Unmap()
	if !addr.IsValid() {
		return "", errors.New("no address")
	}
	if zone := addr.Zone(); zone != "" && addr.IsLinkLocalUnicast() {
		if index, err := strconv.Atoi(zone); err == nil {
			return nameOf(index)
		}
		return zone, nil
	}
	header := make([]byte, unix.SizeofRtMsg)
	header[0], header[1] = unix.AF_INET6, byte(addr.BitLen())
	if addr.Is4() {
		header[0] = unix.AF_INET
	}
	protocol := uint8(unix.IPPROTO_UDP)
	if to.Protocol == firewall.TCP {
		protocol = unix.IPPROTO_TCP
	}
	// Policy rules can match on any of these.
	request := netlink.NewAttributeEncoder()
	request.Bytes(unix.RTA_DST, addr.AsSlice())
	request.Uint32(unix.RTA_MARK, mark)
	request.Uint8(unix.RTA_IP_PROTO, protocol)
	request.Bytes(unix.RTA_DPORT, binary.BigEndian.AppendUint16(nil, to.Addr.Port()))
	reply, err := ask(unix.RTM_GETROUTE, header, request)
	if err != nil {
		return "", err
	}
	for reply.Next() {
		if reply.Type() == unix.RTA_OIF {
			return nameOf(int(reply.Uint32()))
		}
	}
	return "", errors.New("the route has no interface")
}

func nameOf(index int) (string, error) {
	device, err := net.InterfaceByIndex(index)
	if err != nil {
		return "", err
	}
	return device.Name, nil
}

// isWireGuard needs no privilege, unlike WireGuard's own protocols.
func isWireGuard(name string) bool {
	switch linkKind(name) {
	case "wireguard":
		return true
	case "tun":
		_, err := os.Stat("/var/run/wireguard/" + name + ".sock")
		return err == nil
	}
	return false
}

func linkKind(name string) (kind string) {
	request := netlink.NewAttributeEncoder()
	request.String(unix.IFLA_IFNAME, name)
	reply, err := ask(unix.RTM_GETLINK, make([]byte, unix.SizeofIfInfomsg), request)
	for err == nil && reply.Next() {
		if reply.Type() != unix.IFLA_LINKINFO {
			continue
		}
		reply.Nested(func(info *netlink.AttributeDecoder) error {
			for info.Next() {
				if info.Type() == unix.IFLA_INFO_KIND {
					kind = info.String()
				}
			}
			return nil
		})
	}
	return kind
}

// ask returns the attributes of the reply, whose header is like the request's.
func ask(kind netlink.HeaderType, header []byte, request *netlink.AttributeEncoder) (*netlink.AttributeDecoder, error) {
	attributes, err := request.Encode()
	if err != nil {
		return nil, err
	}
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	replies, err := conn.Execute(netlink.Message{
		Header: netlink.Header{Type: kind, Flags: netlink.Request},
		Data:   append(header, attributes...),
	})
	if err != nil {
		return nil, err
	}
	if len(replies) == 0 || len(replies[0].Data) < len(header) {
		return nil, errors.New("short reply from the kernel")
	}
	return netlink.NewAttributeDecoder(replies[0].Data[len(header):])
}
