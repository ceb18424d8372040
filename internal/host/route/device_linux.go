package route

import (
	"encoding"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"strconv"

	"github.com/jsimonetti/rtnetlink/v2"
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
	request := rtnetlink.RouteMessage{
		Family:     familyOf(addr),
		DstLength:  uint8(addr.BitLen()),
		Attributes: rtnetlink.RouteAttributes{Dst: addr.AsSlice(), Mark: mark},
	}
	// Policy rules can match on these too, but the message has no field for them.
	reply, err := ask(unix.RTM_GETROUTE, &request,
		netlink.Attribute{Type: unix.RTA_IP_PROTO, Data: []byte{protocolOf(to)}},
		netlink.Attribute{Type: unix.RTA_DPORT, Data: binary.BigEndian.AppendUint16(nil, to.Addr.Port())},
	)
	if err != nil {
		return "", err
	}
	var found rtnetlink.RouteMessage
	if err := decode(&found, reply, unix.SizeofRtMsg, unix.RTA_OIF); err != nil {
		return "", err
	}
	if found.Attributes.OutIface == 0 {
		return "", errors.New("the route has no interface")
	}
	return nameOf(int(found.Attributes.OutIface))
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

// linkKind returns the name of an interface's driver, if it can.
func linkKind(name string) string {
	reply, err := ask(unix.RTM_GETLINK, &rtnetlink.LinkMessage{Attributes: &rtnetlink.LinkAttributes{Name: name}})
	if err != nil {
		return ""
	}
	link, err := decodeLink(reply, unix.IFLA_LINKINFO)
	if err != nil || link.Attributes.Info == nil {
		return ""
	}
	return link.Attributes.Info.Kind
}

// ask returns the kernel's one reply to a request.
func ask(kind netlink.HeaderType, request encoding.BinaryMarshaler, extra ...netlink.Attribute) ([]byte, error) {
	k, err := dialKernel()
	if err != nil {
		return nil, err
	}
	defer k.conn.Close()
	replies, err := k.execute(kind, 0, request, extra...)
	if err != nil {
		return nil, err
	}
	if len(replies) == 0 {
		return nil, errShort
	}
	return replies[0].Data, nil
}
