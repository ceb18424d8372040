package wgconf

import (
	"crypto/ecdh"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

var (
	keyLike  = regexp.MustCompile(`[A-Za-z0-9+/]{12}|=`)
	hostName = regexp.MustCompile(`^[\pL\pN_-]{1,63}(\.[\pL\pN_-]{1,63})*\.?$`)
	service  = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
)

// shown returns a blank and the quoted text, unless it might hold a key.
func shown(text string) string {
	if len(text) > 80 || keyLike.MatchString(ini.Squeeze(text)) {
		return ""
	}
	return fmt.Sprintf(" %q", text)
}

func invalid(value, want string) error {
	if value == "" {
		return fmt.Errorf("no value; want %s", want)
	}
	return fmt.Errorf("bad value%s; want %s", shown(value), want)
}

func parseKey(s string) (transport.Key, error) {
	switch {
	case s == "":
		return transport.Key{}, errors.New("no value; fill in the key, or remove the line")
	case strings.ContainsAny(s, `"'“”`):
		return transport.Key{}, errors.New("remove the quotes")
	}
	return transport.ParseKey(s)
}

func publicOf(private string) (transport.Key, error) {
	raw, err := parseKey(private)
	if err != nil || raw == (transport.Key{}) { // zeros mean no key
		return transport.Key{}, err
	}
	key, err := ecdh.X25519().NewPrivateKey(raw[:])
	if err != nil {
		return transport.Key{}, err
	}
	return transport.Key(key.PublicKey().Bytes()), nil
}

func parsePort(s string) (uint16, error) {
	if n, err := strconv.ParseUint(strings.TrimPrefix(s, "+"), 10, 16); err == nil {
		return uint16(n), nil
	}
	if service.MatchString(s) {
		if n, err := net.LookupPort("udp", s); err == nil {
			return uint16(n), nil
		}
	}
	return 0, invalid(s, "a port up to 65535, or the name of a UDP service")
}

// ParseMark reads a firewall mark as wg(8) does.
func ParseMark(s string) (uint32, error) {
	if strings.EqualFold(s, "off") {
		return 0, nil
	}
	digits := s
	base := 10
	if hex, ok := strings.CutPrefix(s, "0x"); ok {
		digits = hex
		base = 16
	}
	n, err := strconv.ParseUint(digits, base, 32)
	if err != nil {
		return 0, invalid(s, "off, or a 32-bit number such as 51820 or 0xca6c")
	}
	return uint32(n), nil
}

func parseMTU(s string) (int, error) {
	if s == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(s, 0, 32) // as ip(8) reads it
	if err != nil || n < 0 {
		return 0, invalid(s, "a number of bytes such as 1420")
	}
	return int(n), nil
}

func parseKeepalive(s string) (uint16, error) {
	if strings.EqualFold(s, "off") {
		return 0, nil
	}
	n, err := strconv.ParseUint(s, 10, 16)
	if err != nil {
		return 0, invalid(s, "off, or seconds up to 65535")
	}
	return uint16(n), nil
}

// parsePrefix keeps host bits, and takes a bare address for a host.
func parsePrefix(s string) (netip.Prefix, error) {
	host, length, hasLength := strings.Cut(s, "/")
	addr, err := netip.ParseAddr(host)
	bits := uint64(addr.BitLen())
	if err == nil && hasLength {
		bits, err = strconv.ParseUint(length, 10, 8)
		if mask := net.ParseIP(length).To4(); mask != nil && addr.Is4() { // ip(8) takes a netmask
			if ones, size := net.IPMask(mask).Size(); size != 0 {
				bits = uint64(ones)
				err = nil
			}
		}
	}
	prefix := netip.PrefixFrom(addr, int(bits))
	if err != nil || !prefix.IsValid() || addr.Zone() != "" {
		return netip.Prefix{}, invalid(s, "addresses such as 10.0.0.2/32 or fd00::2/128, with commas between them")
	}
	return prefix, nil
}

func parseEndpoint(s string) (string, error) {
	bad := invalid(s, "host:port, such as vpn.example.com:51820 or [2001:db8::1]:51820")
	colon := strings.LastIndexByte(s, ':')
	if colon < 0 {
		return "", bad
	}
	host := s[:colon]
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	port, err := parsePort(s[colon+1:])
	_, notIP := netip.ParseAddr(host)
	validHost := notIP == nil || hostName.MatchString(host)
	if err != nil || !validHost {
		return "", bad
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port))), nil
}
