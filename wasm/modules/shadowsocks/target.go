package main

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"strconv"
	"strings"
)

// A target is written as in SOCKS 5: one of these, the host, and the port.
const (
	hostIPv4 = 1
	hostName = 3
	hostIPv6 = 4

	maxName = 188 // what the limit on a module's overhead leaves
)

// packTarget also returns the longest target that a reply may have: a server
// may answer for a name with its IPv6 address.
func packTarget(s string) (target []byte, longest int, err error) {
	colon := strings.LastIndexByte(s, ':')
	port, err := strconv.ParseUint(s[colon+1:], 10, 16)
	if err != nil || port == 0 || colon < 1 {
		return nil, 0, errors.New("target= must be host:port")
	}
	if ap, err := netip.ParseAddrPort(s); err == nil && ap.Addr().Zone() == "" {
		ip := ap.Addr().Unmap()
		if ip.Is4() {
			target = append([]byte{hostIPv4}, ip.AsSlice()...)
		} else {
			target = append([]byte{hostIPv6}, ip.AsSlice()...)
		}
	} else if name := s[:colon]; len(name) <= maxName && !strings.ContainsAny(name, ":[]") {
		target = append([]byte{hostName, byte(len(name))}, name...)
		longest = 1 + 16 + 2
	} else {
		return nil, 0, errors.New("the host of target= must be an IP address, or a name of up to " + strconv.Itoa(maxName) + " bytes")
	}
	target = binary.BigEndian.AppendUint16(target, uint16(port))
	return target, max(longest, len(target)), nil
}

// targetSize returns the length of the target that p begins with, or 0.
func targetSize(p []byte) int {
	n := 0
	switch {
	case len(p) < 2:
	case p[0] == hostIPv4:
		n = 1 + 4 + 2
	case p[0] == hostIPv6:
		n = 1 + 16 + 2
	case p[0] == hostName:
		n = 2 + int(p[1]) + 2
	}
	if n > len(p) {
		return 0
	}
	return n
}
