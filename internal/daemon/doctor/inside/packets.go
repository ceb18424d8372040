package inside

import (
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"time"
)

const (
	udp       = 17
	udpHeader = 8
	queryPort = 49153
	// fragment is the next header of one in IPv6, and is followed by 8 bytes.
	fragment = 44
)

var be = binary.BigEndian

// A packetNetwork writes IP packets itself, since a userspace stack would hide routers' errors.
type packetNetwork struct {
	own     netip.Addr
	send    func([]byte)
	arrived <-chan []byte
	allows  func(netip.Addr) bool
}

func (n *packetNetwork) routes(addr netip.Addr) bool { return n.allows(addr) }

func (n *packetNetwork) cannotReach(addr netip.Addr) bool {
	return addr.Is4() != n.own.Is4() || !n.allows(addr)
}

func (n *packetNetwork) ping(to netip.Addr, hops int, request []byte) error {
	f := familyOf(to)
	if to.Is6() {
		be.PutUint16(request[2:], n.sum(to, f.protocol, request))
	}
	n.write(to, f.protocol, hops, request)
	return nil
}

func (n *packetNetwork) receive(deadline time.Time) (netip.Addr, []byte, error) {
	return n.read(familyOf(n.own).protocol, deadline)
}

func (n *packetNetwork) ask(server netip.Addr, query []byte, deadline time.Time) ([]byte, error) {
	datagram := slices.Concat(make([]byte, udpHeader), query)
	be.PutUint16(datagram, queryPort)
	be.PutUint16(datagram[2:], dnsPort)
	be.PutUint16(datagram[4:], uint16(len(datagram)))
	be.PutUint16(datagram[6:], n.sum(server, udp, datagram))
	n.write(server, udp, manyHops, datagram)
	for {
		from, reply, err := n.read(udp, deadline)
		if err != nil {
			return nil, err
		}
		if from == server && len(reply) > udpHeader && be.Uint16(reply[2:]) == queryPort {
			return reply[udpHeader:], nil
		}
	}
}

// sum covers a pseudo-header, whose fields add up alike in both families.
func (n *packetNetwork) sum(to netip.Addr, protocol uint8, payload []byte) uint16 {
	return checksum(slices.Concat(n.own.AsSlice(), to.AsSlice(), be.AppendUint16([]byte{0, protocol}, uint16(len(payload))), payload))
}

func (n *packetNetwork) write(to netip.Addr, protocol uint8, hops int, payload []byte) {
	var header []byte
	if to.Is4() {
		header = slices.Concat([]byte{0x45, 0, 0, 0, 0, 0, 0x40, 0, byte(hops), protocol, 0, 0}, n.own.AsSlice(), to.AsSlice())
		be.PutUint16(header[2:], uint16(len(header)+len(payload)))
		be.PutUint16(header[10:], checksum(header))
	} else {
		header = slices.Concat([]byte{0x60, 0, 0, 0, 0, 0, protocol, byte(hops)}, n.own.AsSlice(), to.AsSlice())
		be.PutUint16(header[4:], uint16(len(payload)))
	}
	n.send(append(header, payload...))
}

func (n *packetNetwork) read(wanted uint8, deadline time.Time) (netip.Addr, []byte, error) {
	for late := time.After(time.Until(deadline)); ; {
		select {
		case <-late:
			return netip.Addr{}, nil, os.ErrDeadlineExceeded
		case packet := <-n.arrived:
			if from, protocol, payload := parsePacket(packet); protocol == wanted && from.Is4() == n.own.Is4() {
				return from, payload, nil
			}
		}
	}
}

// parsePacket takes a first fragment for the whole, as from a server with a smaller
// MTU. It returns the protocol 0 for any other, and for junk.
func parsePacket(p []byte) (from netip.Addr, protocol uint8, payload []byte) {
	switch {
	case len(p) >= 20 && p[0]>>4 == 4 && be.Uint16(p[6:])&0x1fff == 0:
		return netip.AddrFrom4([4]byte(p[12:])), p[9], p[min(len(p), 4*int(p[0]&0xf)):]
	case len(p) < 48 || p[0]>>4 != 6:
	case p[6] != fragment:
		return netip.AddrFrom16([16]byte(p[8:])), p[6], p[40:]
	case be.Uint16(p[42:])>>3 == 0:
		return netip.AddrFrom16([16]byte(p[8:])), p[40], p[48:]
	}
	return netip.Addr{}, 0, nil
}
