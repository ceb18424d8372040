package socks

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"strconv"
)

// SOCKS5's kinds of address.
const (
	kindIPv4 = 1
	kindName = 3
	kindIPv6 = 4
)

var errAddressKind = errors.New("unknown kind of address")

// A Target is a place inside the tunnel.
type Target struct {
	Host string // a name or an address
	Port uint16
}

func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))) }

// ParseTarget takes "host:port".
func ParseTarget(text string) (Target, error) {
	host, port, err := net.SplitHostPort(text)
	number, _ := strconv.Atoi(port) // 0 is refused too
	if err != nil || host == "" || number < 1 || number > 65535 {
		return Target{}, errors.New("write HOST:PORT, with a port from 1 to 65535")
	}
	return Target{Host: host, Port: uint16(number)}, nil
}

// readTarget reads an address in SOCKS5's form, and nothing after it.
func readTarget(r io.Reader) (Target, error) {
	kind, err := readBytes(r, 1)
	if err != nil {
		return Target{}, err
	}
	var host []byte
	switch kind[0] {
	case kindIPv4:
		host, err = readBytes(r, net.IPv4len)
	case kindIPv6:
		host, err = readBytes(r, net.IPv6len)
	case kindName:
		host, err = readCounted(r)
	default:
		err = errAddressKind
	}
	if err != nil {
		return Target{}, err
	}
	port, err := readBytes(r, 2)
	if err != nil {
		return Target{}, err
	}
	t := Target{Host: string(host), Port: binary.BigEndian.Uint16(port)}
	if kind[0] != kindName {
		t.Host = net.IP(host).String()
	}
	return t, nil
}

func appendAddress(b []byte, a netip.AddrPort) []byte {
	addr := a.Addr().Unmap()
	kind := byte(kindIPv6)
	if addr.Is4() {
		kind = kindIPv4
	}
	b = append(b, kind)
	b = append(b, addr.AsSlice()...)
	return binary.BigEndian.AppendUint16(b, a.Port())
}

func readBytes(r io.Reader, n int) ([]byte, error) {
	b := make([]byte, n)
	_, err := io.ReadFull(r, b)
	return b, err
}

// readCounted reads a length of one byte, and as many more.
func readCounted(r io.Reader) ([]byte, error) {
	size, err := readBytes(r, 1)
	if err != nil {
		return nil, err
	}
	return readBytes(r, int(size[0]))
}
