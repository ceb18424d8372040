package routemsg

import (
	"math/bits"
	"net/netip"
)

// Where the address is in struct sockaddr_in and sockaddr_in6, after the length and the family.
const (
	ipv4At = 4
	ipv6At = 8
)

// A sockaddr is padded with zeros, since the kernel trims those from a mask.
type sockaddr [ipv6At + 16]byte

// splitAddresses takes the header's bitmap of those that are present.
func splitAddresses(present uint32, data []byte) (addresses [netmask + 1]sockaddr, err error) {
	for i := range addresses {
		if present&(1<<i) == 0 {
			continue
		}
		if len(data) == 0 || int(data[0]) > len(data) {
			return addresses, errCut
		}
		length := int(data[0])
		copy(addresses[i][:], data[:length])
		padded := max((length+3)&^3, 4) // even an empty one takes a word
		data = data[min(padded, len(data)):]
	}
	return addresses, nil
}

// addressIn returns zero for any family but IP's.
func addressIn(s sockaddr) netip.Addr {
	switch s[1] {
	case familyIPv4:
		return netip.AddrFrom4([4]byte(s[ipv4At:]))
	case familyIPv6:
		ip := [16]byte(s[ipv6At:])
		if addr := netip.AddrFrom16(ip); addr.IsLinkLocalUnicast() || addr.IsLinkLocalMulticast() {
			clear(ip[2:4]) // where the kernel keeps the interface's index
		}
		return netip.AddrFrom16(ip)
	}
	return netip.Addr{}
}

// maskLength goes by the destination's family, since a mask's own is arbitrary.
func maskLength(mask sockaddr, to netip.Addr) (length int) {
	bytes := mask[ipv6At:]
	if to.Is4() {
		bytes = mask[ipv4At : ipv4At+4]
	}
	for _, b := range bytes {
		length += bits.OnesCount8(b)
	}
	return length
}
