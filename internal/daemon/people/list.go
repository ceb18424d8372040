package people

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/transport"
)

// A Person is one of a server's peers, as "peer list --json" shows it. Fields may
// be added, but never renamed or removed.
type Person struct {
	Name          string         `json:"name"` // empty if the file gives none
	PublicKey     transport.Key  `json:"public_key"`
	Addresses     []netip.Prefix `json:"addresses"`
	LastHandshake time.Time      `json:"last_handshake,omitzero"`
	// These are the server's counts, since the interface came up.
	Received int64 `json:"received_bytes"`
	Sent     int64 `json:"sent_bytes"`
	// Path is the relay's listener, or "direct" for plain WireGuard, or empty.
	Path string `json:"path"`

	endpoint netip.AddrPort
}

// List returns the peers of the file, in its order, and then those that only the
// running interface has.
func List(ctx context.Context, settings Settings) ([]Person, error) {
	s, err := settings.read()
	if err != nil {
		return nil, err
	}
	all := s.people()
	if s.live == nil {
		s.notef("The interface %s is not up, so this is only what its file says.", s.file.Name)
		return all, nil
	}
	paths, _ := admin.AskPeers(ctx, admin.SocketPath(s.Relay.Control)) // without a relay, nobody has a path through it
	for i, p := range all {
		all[i].Path = paths[p.endpoint]
		if all[i].Path == "" && p.endpoint.IsValid() && !p.endpoint.Addr().IsLoopback() {
			all[i].Path = "direct"
		}
	}
	return all, nil
}

func (s *server) people() []Person {
	names := s.file.Names()
	all := []Person{}
	places := map[transport.Key]int{}
	add := func(key transport.Key, addresses []netip.Prefix) {
		places[key] = len(all)
		all = append(all, Person{Name: names[key], PublicKey: key, Addresses: append([]netip.Prefix{}, addresses...)})
	}
	for _, peer := range s.file.Peers {
		add(peer.PublicKey, peer.AllowedIPs)
	}
	if s.live == nil {
		return all
	}
	for _, peer := range s.live.Peers {
		key := transport.Key(peer.PublicKey)
		if _, known := places[key]; !known {
			add(key, nil)
		}
		p := &all[places[key]]
		for _, allowed := range peer.AllowedIPs {
			if prefix, err := netip.ParsePrefix(allowed.String()); err == nil && !slices.Contains(p.Addresses, prefix) {
				p.Addresses = append(p.Addresses, prefix)
			}
		}
		if peer.LastHandshakeTime.Unix() > 0 {
			p.LastHandshake = peer.LastHandshakeTime.UTC().Truncate(time.Second)
		}
		p.Received = peer.ReceiveBytes
		p.Sent = peer.TransmitBytes
		endpoint := peer.Endpoint.AddrPort() // zero for none
		p.endpoint = netip.AddrPortFrom(endpoint.Addr().Unmap(), endpoint.Port())
	}
	return all
}
