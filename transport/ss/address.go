package ss

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"strconv"
)

// An address is in the form of SOCKS 5 (RFC 1928): a type, a host and a port.
type address []byte

const (
	typeIPv4 = 1
	typeName = 3 // a length comes first
	typeIPv6 = 4

	ipv4Size = 1 + 4 + 2
	ipv6Size = 1 + 16 + 2
)

func parseTarget(target string) (address, error) {
	host, portText, err := net.SplitHostPort(target)
	if err != nil || host == "" {
		return nil, errors.New("want host:port")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return nil, errors.New("the port must be a number from 1 to 65535")
	}
	var a address
	switch ip, err := netip.ParseAddr(host); {
	case err != nil && len(host) > 255:
		return nil, errors.New("the name is longer than 255 bytes")
	case err != nil:
		a = append(address{typeName, byte(len(host))}, host...)
	case ip.Zone() != "":
		return nil, errors.New("the protocol cannot carry an IPv6 zone")
	case ip.Unmap().Is4():
		a = append(address{typeIPv4}, ip.Unmap().AsSlice()...)
	default:
		a = append(address{typeIPv6}, ip.AsSlice()...)
	}
	return binary.BigEndian.AppendUint16(a, uint16(port)), nil
}

// longestAddress returns the most bytes of address that a datagram for target
// has, either way. In replies, ss-server puts what a name resolved to.
func longestAddress(target address) int {
	if target[0] == typeName {
		return max(len(target), ipv6Size)
	}
	return len(target)
}

// cutAddress splits a datagram's plaintext.
func cutAddress(p []byte) (a address, payload []byte, ok bool) {
	if len(p) < 2 {
		return nil, nil, false
	}
	var size int
	switch p[0] {
	case typeIPv4:
		size = ipv4Size
	case typeIPv6:
		size = ipv6Size
	case typeName:
		size = 2 + int(p[1]) + 2
	}
	if size == 0 || size > len(p) {
		return nil, nil, false
	}
	return p[:size], p[size:], true
}
