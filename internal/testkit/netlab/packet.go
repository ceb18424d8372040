package netlab

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/wgmux/wgmux/firewall"
)

// IP protocol numbers.
const (
	hopByHop = 0
	tcp      = 6
	udp      = 17
	fragment = 44
	icmpv6   = 58
)

// A Packet is an IP packet that a [Recorder] saw.
type Packet struct {
	Protocol uint8          // the IP protocol number
	From, To netip.AddrPort // ports are zero except for TCP and UDP
	Payload  []byte         // the start of what follows the UDP header, or else the IP headers
	Length   int            // of the whole UDP payload, which in an offloaded batch is many datagrams
	Fragment bool           // whether IP has split it
}

func (p Packet) String() string {
	return fmt.Sprintf("%v > %v protocol %d [% x]", p.From, p.To, p.Protocol, p.Payload[:min(len(p.Payload), 16)])
}

// Leaks returns the packets that are neither IPv6 neighbour discovery nor for
// one of the allowed endpoints.
func Leaks(packets []Packet, allowed ...firewall.Endpoint) []Packet {
	return slices.DeleteFunc(slices.Clone(packets), func(p Packet) bool {
		switch p.Protocol {
		case udp:
			return slices.Contains(allowed, firewall.Endpoint{Addr: p.To, Protocol: firewall.UDP})
		case tcp:
			return slices.Contains(allowed, firewall.Endpoint{Addr: p.To, Protocol: firewall.TCP})
		case icmpv6: // solicitations, advertisements, and the multicast reports they need
			return len(p.Payload) > 0 && slices.Contains([]byte{131, 133, 135, 136, 143}, p.Payload[0])
		}
		return false
	})
}

// parsePacket keeps whatever it can read: what it cannot still counts as a leak.
func parsePacket(b []byte) Packet {
	var p Packet
	var from, to netip.Addr
	switch {
	case len(b) >= 20 && b[0]>>4 == 4:
		from = netip.AddrFrom4([4]byte(b[12:]))
		to = netip.AddrFrom4([4]byte(b[16:]))
		p.Protocol = b[9]
		p.Fragment = binary.BigEndian.Uint16(b[6:])&0x3fff != 0 // more to come, or an offset
		b = b[min(len(b), 4*int(b[0]&15)):]
	case len(b) >= 40 && b[0]>>4 == 6:
		from = netip.AddrFrom16([16]byte(b[8:]))
		to = netip.AddrFrom16([16]byte(b[24:]))
		p.Protocol = b[6]
		b = b[40:]
		if p.Protocol == hopByHop && len(b) >= 8 {
			p.Protocol = b[0]
			b = b[min(len(b), 8+8*int(b[1])):]
		}
		p.Fragment = p.Protocol == fragment
	}
	var fromPort, toPort uint16
	if (p.Protocol == tcp || p.Protocol == udp) && len(b) >= 8 {
		fromPort = binary.BigEndian.Uint16(b)
		toPort = binary.BigEndian.Uint16(b[2:])
		if p.Protocol == udp {
			p.Length = int(binary.BigEndian.Uint16(b[4:])) - 8
			b = b[8:]
		}
	}
	p.From = netip.AddrPortFrom(from, fromPort)
	p.To = netip.AddrPortFrom(to, toPort)
	p.Payload = slices.Clone(b)
	return p
}
