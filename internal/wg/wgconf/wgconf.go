// Package wgconf reads WireGuard's settings from a live interface, or from a
// file for wg(8) or wg-quick(8). It runs no hook and looks up no host name, and
// a [Config] has no private or preshared key.
package wgconf

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

// A Config describes one WireGuard interface. Zero values mean "not set".
type Config struct {
	// Name is the interface's name: for a file, the one that wg-quick would use.
	Name string
	// Path is the file that was read, and empty for a live interface.
	Path string
	// PublicKey is derived from the private key. A file need not have one.
	PublicKey  transport.Key
	ListenPort uint16
	FwMark     uint32
	MTU        int
	Peers      []Peer

	// These are wg-quick's, so a live interface has none of them.
	Addresses  []netip.Prefix
	DNS        []string // servers, without the search domains
	Table      string
	SaveConfig bool
	Hooks      []string // the key of each shell command, such as PostUp

	// Notices tell the user what was ignored or repaired.
	Notices []string

	amnezia *ini.Section // a pointer, so that printing a Config shows no header key
}

// A Peer is one remote WireGuard.
type Peer struct {
	PublicKey transport.Key
	// Endpoint is "host:port" with a numeric port, as package net takes it.
	Endpoint   string
	AllowedIPs []netip.Prefix
	// Keepalive is PersistentKeepalive, in seconds.
	Keepalive uint16
}

// Peer returns the peer whose public key is choice, or starts with it. With
// exactly one peer, choice may be empty.
func (c *Config) Peer(choice string) (Peer, error) {
	choice = strings.TrimSpace(choice)
	var matches []Peer
	for _, p := range c.Peers {
		if strings.HasPrefix(p.PublicKey.String(), choice) {
			matches = append(matches, p)
		}
	}
	// The choice is not quoted: it may be a private key given by mistake.
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(c.Peers) == 0:
		return Peer{}, errors.New(c.Name + " has no peer; add a [Peer] section with the server's PublicKey")
	case len(matches) == 0:
		return Peer{}, fmt.Errorf("--peer matches no peer of %s; give one of these keys, or its start: %s", c.Name, list(c.Peers))
	}
	return Peer{}, fmt.Errorf("%s has %d peers to choose from; give --peer one of these keys, or its start: %s", c.Name, len(matches), list(matches))
}

// list names peers on one line, as an error must.
func list(peers []Peer) string {
	const most = 5
	var names []string
	for _, p := range peers[:min(len(peers), most)] {
		name := p.PublicKey.String()
		if p.Endpoint != "" {
			name += " (" + p.Endpoint + ")"
		}
		names = append(names, name)
	}
	if len(peers) > most {
		names = append(names, fmt.Sprintf("and %d more", len(peers)-most))
	}
	return strings.Join(names, ", ")
}
