// Package routemsg reads the route messages of macOS, as in XNU's bsd/net/route.h.
// Unlike golang.org/x/net/route it builds everywhere, so that Linux can test it.
package routemsg

import (
	"encoding/binary"
	"errors"
	"net/netip"
)

// The parts of struct rt_msghdr. Every message starts with the first three.
const (
	lengthAt    = 0
	versionAt   = 2
	typeAt      = 3
	indexAt     = 4
	flagsAt     = 8
	addressesAt = 12
	errnoAt     = 24
	headerSize  = 92

	version = 5
)

// RTM_*
const (
	typeAdd        = 0x1
	typeDelete     = 0x2
	typeChange     = 0x3
	typeGet        = 0x4
	typeNewAddress = 0xc
	typeDelAddress = 0xd
	typeInterface  = 0xe
)

// RTF_*
const (
	flagUp        = 0x1
	flagHost      = 0x4
	flagLinkLayer = 0x400
	flagCloned    = 0x20000
	flagScoped    = 0x1000000

	// flagsOfCache mark what ordinary traffic adds: neighbours, and a route for each remote.
	flagsOfCache = flagLinkLayer | flagCloned
)

// RTAX_*, the order of the addresses after the header.
const (
	destination = iota
	gateway
	netmask
)

// AF_*
const (
	familyIPv4 = 2
	familyIPv6 = 30
)

var (
	order = binary.LittleEndian // as on every Mac

	errCut     = errors.New("a route message is cut short")
	errVersion = errors.New("a route message has an unknown version")
)

// A Route is one entry of the routing table.
type Route struct {
	To      netip.Prefix
	Gateway netip.Addr // zero if the destination is on the link
	Index   int        // the interface's
	Scoped  bool       // only for sockets that are bound to that interface
}

// Routes reads what sysctl gives for NET_RT_DUMP. It leaves out routes that are
// down, cached, or not for IP.
func Routes(dump []byte) (routes []Route, err error) {
	for len(dump) > 0 {
		var message []byte
		if message, dump, err = next(dump); err != nil {
			return nil, err
		}
		if message[typeAt] != typeGet {
			continue
		}
		r, err := readRoute(message)
		if err != nil {
			return nil, err
		}
		if r.To.IsValid() && order.Uint32(message[flagsAt:])&(flagUp|flagsOfCache) == flagUp {
			routes = append(routes, r)
		}
	}
	return routes, nil
}

// MayChangePaths reports whether what a routing socket has read tells of a change
// to a link, an address or a route. What cannot be understood may.
func MayChangePaths(data []byte) bool {
	for len(data) > 0 {
		message, rest, err := next(data)
		if err != nil {
			return true
		}
		switch message[typeAt] {
		case typeNewAddress, typeDelAddress, typeInterface:
			return true
		case typeAdd, typeDelete, typeChange:
			if len(message) < headerSize {
				return true
			}
			// The socket also hears every program's failed requests.
			if order.Uint32(message[flagsAt:])&flagsOfCache == 0 && order.Uint32(message[errnoAt:]) == 0 {
				return true
			}
		}
		data = rest
	}
	return false
}

func next(data []byte) (message, rest []byte, err error) {
	if len(data) <= typeAt {
		return nil, nil, errCut
	}
	length := int(order.Uint16(data[lengthAt:]))
	switch {
	case length <= typeAt || length > len(data):
		return nil, nil, errCut
	case data[versionAt] != version:
		return nil, nil, errVersion
	}
	return data[:length], data[length:], nil
}

func readRoute(message []byte) (Route, error) {
	if len(message) < headerSize {
		return Route{}, errCut
	}
	addresses, err := splitAddresses(order.Uint32(message[addressesAt:]), message[headerSize:])
	if err != nil {
		return Route{}, err
	}
	flags := order.Uint32(message[flagsAt:])
	to := addressIn(addresses[destination])
	length := to.BitLen()
	if flags&flagHost == 0 {
		length = maskLength(addresses[netmask], to)
	}
	return Route{
		To: netip.PrefixFrom(to, length).Masked(), Gateway: addressIn(addresses[gateway]),
		Index: int(order.Uint16(message[indexAt:])), Scoped: flags&flagScoped != 0,
	}, nil
}
