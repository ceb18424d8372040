package provision

import (
	"crypto/ecdh"
	cryptorand "crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/transport"
)

// A WireGuard is the config of a server that has none yet. It has no peers, and
// routes their traffic to the internet.
type WireGuard struct {
	Path      string
	Port      uint16
	PublicKey transport.Key

	private   *ecdh.PrivateKey
	addresses []netip.Prefix
}

// NewWireGuard makes a key, and picks a port and networks that are free. [Create]
// writes the config to path.
func NewWireGuard(path string) (*WireGuard, error) {
	private, _ := ecdh.X25519().GenerateKey(cryptorand.Reader) // crypto/rand never fails
	w := &WireGuard{PublicKey: transport.Key(private.PublicKey().Bytes()), Path: path, private: private}
	ports := randomPorts()
	i := slices.IndexFunc(ports, func(port int) bool { return free("udp", port) })
	if i < 0 {
		return nil, errors.New("found no free udp port")
	}
	w.Port = uint16(ports[i])
	local, err := localNetworks()
	if err != nil {
		return nil, fmt.Errorf("listing this machine's addresses: %w", err)
	}
	w.addresses, err = pickNetworks(local)
	return w, err
}

func localNetworks() (networks []netip.Prefix, _ error) {
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, err := netip.ParsePrefix(address.String()); err == nil {
			networks = append(networks, network)
		}
	}
	return networks, err
}

// pickNetworks returns the server's addresses in networks that are random, so
// that a client's own is unlikely to be the same. It leaves IPv6 out if this
// machine has no such address, not even on loopback.
func pickNetworks(local []netip.Prefix) ([]netip.Prefix, error) {
	var choices []netip.Prefix
	for range 100 {
		choices = append(choices, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 16 + rand.N[byte](224), byte(rand.Uint32()), 1}), 24))
	}
	for range 100 { // for a machine in 10.0.0.0/8
		choices = append(choices, netip.PrefixFrom(netip.AddrFrom4([4]byte{172, 20 + rand.N[byte](12), byte(rand.Uint32()), 1}), 24))
	}
	i := slices.IndexFunc(choices, func(p netip.Prefix) bool { return !slices.ContainsFunc(local, p.Overlaps) })
	if i < 0 {
		return nil, errors.New("found no private network that this machine is not in; write WireGuard's config yourself")
	}
	picked := []netip.Prefix{choices[i]}
	if slices.ContainsFunc(local, func(p netip.Prefix) bool { return p.Addr().Is6() }) {
		unique := [16]byte{0: 0xfd, 15: 1}
		cryptorand.Read(unique[1:6]) // as RFC 4193 asks
		picked = append(picked, netip.PrefixFrom(netip.AddrFrom16(unique), 64))
	}
	return picked, nil
}

func (w *WireGuard) config() string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("# \"wgmux peer add\" puts people at the end of this file.\n[Interface]")
	line("PrivateKey = %s", base64.StdEncoding.EncodeToString(w.private.Bytes()))
	line("ListenPort = %d", w.Port)
	for _, address := range w.addresses {
		line("Address = %v", address)
	}

	table := fmt.Sprint("inet wireguard_", w.Port) // an interface's name may not suit nft
	line("\n# Peers reach the internet, but not a cloud's metadata service. Nobody outside reaches them.")
	line("PostUp = nft 'add table %[1]s; delete table %[1]s; add table %[1]s'", table)
	line("PostUp = nft 'add chain %s forward { type filter hook forward priority 0; }'", table)
	line(`PostUp = nft 'add rule %s forward iifname "%%i" ip daddr { 169.254.0.0/16, 100.100.100.200 } drop'`, table)
	line(`PostUp = nft 'add rule %s forward iifname "%%i" oifname != "%%i" ip6 daddr fc00::/7 drop'`, table) // each cloud has its own there
	line(`PostUp = nft 'add rule %s forward iifname != "%%i" oifname "%%i" ct state != { established, related } drop'`, table)
	line("PostUp = nft 'add chain %s postrouting { type nat hook postrouting priority 100; }'", table)
	line(`PostUp = nft 'add rule %s postrouting iifname "%%i" oifname != "%%i" masquerade'`, table)
	line("PostDown = nft delete table %s", table)
	line("PostUp = echo 1 > /proc/sys/net/ipv4/ip_forward")
	if len(w.addresses) > 1 {
		line("# Forwarding would otherwise drop an IPv6 route that a router has announced.")
		line(`PostUp = for f in /proc/sys/net/ipv6/conf/*/accept_ra; do [ "$(cat "$f")" != 1 ] || echo 2 > "$f"; done`)
		line("PostUp = echo 1 > /proc/sys/net/ipv6/conf/all/forwarding")
	}
	return b.String()
}
