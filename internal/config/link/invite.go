package link

import (
	"crypto/ecdh"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/transport"
)

// An Invite is the part of a link that makes it one person's: their WireGuard
// config. It has fields and no text, so that it cannot carry a hook.
type Invite struct {
	PrivateKey   transport.Secret
	PresharedKey transport.Secret // zero for none
	Addresses    []netip.Prefix
	AllowedIPs   []netip.Prefix
	DNS          []string // servers and search domains
	MTU          uint16   // zero to leave it to the client
	Keepalive    uint16   // in seconds; likewise
}

// PublicKey returns that of the invited person.
func (i *Invite) PublicKey() transport.Key {
	private, _ := ecdh.X25519().NewPrivateKey(i.PrivateKey[:]) // fails only on size
	return transport.Key(private.PublicKey().Bytes())
}

// Config returns the text of a config for wg-quick. With an AmneziaWG server, it
// is one for that program's apps. Without, the peer has no Endpoint.
func (i *Invite) Config(server transport.Key, amnezia *config.Amnezia) string {
	var b strings.Builder
	write := func(key, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%s = %s\n", key, value)
		}
	}
	b.WriteString("[Interface]\n")
	write("PrivateKey", secretText(i.PrivateKey))
	write("Address", prefixesText(i.Addresses))
	write("DNS", strings.Join(i.DNS, ", "))
	write("MTU", numberText(i.MTU))
	if amnezia != nil {
		for key, value := range amnezia.All() {
			write(key, value)
		}
	}
	b.WriteString("\n[Peer]\n")
	write("PublicKey", server.String())
	write("PresharedKey", secretText(i.PresharedKey))
	write("AllowedIPs", prefixesText(i.AllowedIPs))
	if amnezia != nil {
		write("Endpoint", amnezia.Address)
	}
	write("PersistentKeepalive", numberText(i.Keepalive))
	return b.String()
}

func secretText(s transport.Secret) string {
	if s == (transport.Secret{}) {
		return ""
	}
	return base64.StdEncoding.EncodeToString(s[:])
}

func numberText(n uint16) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

func prefixesText(prefixes []netip.Prefix) string {
	var items []string
	for _, p := range prefixes {
		items = append(items, p.String())
	}
	return strings.Join(items, ", ")
}

func (i *Invite) writeFields(add func(kind byte, value []byte)) {
	addPrefixes := func(kind byte, prefixes []netip.Prefix) {
		for _, p := range prefixes {
			add(kind, append(p.Addr().AsSlice(), byte(p.Bits())))
		}
	}
	addNumber := func(kind byte, n uint16) {
		if n != 0 {
			add(kind, binary.BigEndian.AppendUint16(nil, n))
		}
	}
	add(kindPrivateKey, i.PrivateKey[:])
	if i.PresharedKey != (transport.Secret{}) {
		add(kindPresharedKey, i.PresharedKey[:])
	}
	addPrefixes(kindAddress, i.Addresses)
	addPrefixes(kindAllowedIP, i.AllowedIPs)
	for _, item := range i.DNS {
		add(kindDNS, []byte(item))
	}
	addNumber(kindMTU, i.MTU)
	addNumber(kindKeepalive, i.Keepalive)
}

func (i *Invite) readField(kind byte, value []byte) error {
	var prefix netip.Prefix
	isPrefix := prefix.UnmarshalBinary(value) == nil && prefix.IsValid() && len(value) == prefix.Addr().BitLen()/8+1
	switch {
	case kind == kindPrivateKey && len(value) == len(i.PrivateKey) && i.PrivateKey == transport.Secret{}:
		i.PrivateKey = transport.Secret(value)
	case kind == kindPresharedKey && len(value) == len(i.PresharedKey) && i.PresharedKey == transport.Secret{}:
		i.PresharedKey = transport.Secret(value)
	case kind == kindAddress && isPrefix:
		i.Addresses = append(i.Addresses, prefix)
	case kind == kindAllowedIP && isPrefix:
		i.AllowedIPs = append(i.AllowedIPs, prefix)
	case kind == kindDNS:
		i.DNS = append(i.DNS, string(value))
	case kind == kindMTU && len(value) == 2 && i.MTU == 0:
		i.MTU = binary.BigEndian.Uint16(value)
	case kind == kindKeepalive && len(value) == 2 && i.Keepalive == 0:
		i.Keepalive = binary.BigEndian.Uint16(value)
	default:
		return errMalformed
	}
	return nil
}

// leastMTU is what IPv4 needs.
const leastMTU = 576

// domain has nothing that a config or a shell minds.
var domain = regexp.MustCompile(`^[0-9A-Za-z_.-]{0,200}[A-Za-z][0-9A-Za-z_.-]{0,52}$`)

// IsDNS reports whether an invite can carry item as a DNS server or search domain.
func IsDNS(item string) bool {
	addr, err := netip.ParseAddr(item)
	return (err == nil && addr.Zone() == "") || domain.MatchString(item)
}

// Check returns an error unless the invite is one that a link can carry.
func (i *Invite) Check() error {
	switch {
	case i.PrivateKey == transport.Secret{}:
		return errors.New("an invite needs a PrivateKey")
	case len(i.Addresses) == 0:
		return errors.New("an invite needs an Address")
	case len(i.AllowedIPs) == 0:
		return errors.New("an invite needs AllowedIPs")
	case i.MTU != 0 && i.MTU < leastMTU:
		return fmt.Errorf("an invite's MTU is at least %d", leastMTU)
	case slices.ContainsFunc(i.DNS, func(item string) bool { return !IsDNS(item) }):
		return errors.New("an invite's DNS has only IP addresses without a zone, and search domains")
	}
	return nil
}
